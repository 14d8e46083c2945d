# The operator spends its time waiting, so more would only slow the build.
add_compile_options(-O1)

quorate_library(model USES api base LINKS absl::time)
quorate_library(plan PARTS queries lifecycle objects membership recovery access status USES model)
quorate_library(render USES model)
quorate_library(pki USES base LINKS OpenSSL::Crypto)
quorate_library(access USES render pki)
quorate_library(kube USES base LINKS cpprest PkgConfig::curl PkgConfig::zstd OpenSSL::SSL absl::time)
quorate_library(reconcile USES plan access kube client net metrics)
quorate_program(quorate-operator reconcile)
quorate_library(plugin USES reconcile)
quorate_program(kubectl-quorate plugin)
