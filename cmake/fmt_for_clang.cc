// clang and g++ mangle this function's name differently, so clang misses it in Debian's libfmt.
#include <fmt/format.h>

template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, format_args, locale_ref);
