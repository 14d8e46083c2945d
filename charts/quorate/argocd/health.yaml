# Health checks for Argo CD:
#
#   kubectl patch configmap argocd-cm -n argocd --type merge --patch-file health.yaml
#
# Argo CD leaves out most of Lua's libraries, so the script uses none.
data:
  resource.customizations.health.quorate.io_QuorateCluster: &check |
    local status = obj.status or {}
    local ready
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Ready" then ready = condition end
    end
    if ready == nil or ready.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "waiting for the operator to see the spec"}
    end

    local health = "Progressing"
    -- A backup that has expired leaves nothing to wait for or to fix.
    if ready.status == "True" or status.phase == "Expired" then
      health = "Healthy"
    elseif status.phase == "Degraded" or status.phase == "QuorumLost" or status.phase == "Failed" then
      health = "Degraded"
    elseif status.phase == "Hibernated" or ready.reason == "Paused" then
      health = "Suspended"
    end
    return {status = health, message = ready.message}
  resource.customizations.health.quorate.io_QuorateBackup: *check
  resource.customizations.health.quorate.io_QuorateOperation: *check
  resource.customizations.health.quorate.io_QuorateQuota: *check
  resource.customizations.health.quorate.io_QuorateRole: *check
  resource.customizations.health.quorate.io_QuorateUser: *check
