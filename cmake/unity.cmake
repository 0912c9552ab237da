# The kernels' headers take seconds to compile, so with LUMAT_UNITY their sources are compiled in
# groups. Names must therefore differ within a group, even in unnamed namespaces. CMake's own
# UNITY_BUILD knows neither Highway nor, before 3.31, CUDA.

# Replaces those in the list `sources_variable` whose folder matches `folders` by one file, `name`.
function(join_sources sources_variable name folders)
  set(members ${${sources_variable}})
  list(FILTER members INCLUDE REGEX "/(${folders})/[^/]*$")
  set(others ${${sources_variable}})
  list(REMOVE_ITEM others ${members})
  foreach(source IN LISTS members)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    string(APPEND text "#include \"${path}\"\n")
  endforeach()
  if(name MATCHES "\\.cpp$")
    # Highway includes the group once for each instruction set, whatever its members ask for.
    set(itself "#undef HWY_TARGET_INCLUDE\n#define HWY_TARGET_INCLUDE \"${name}\"\n")
    set(text "${itself}#include <hwy/foreach_target.h>\n${text}${itself}")
  endif()
  file(CONFIGURE OUTPUT ${name} CONTENT "${text}")
  set(${sources_variable} ${CMAKE_CURRENT_BINARY_DIR}/${name} ${others} PARENT_SCOPE)
endfunction()
