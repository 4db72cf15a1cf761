# Build this folder alone, or call add_subdirectory on it and link NAME_controller.
cmake_minimum_required(VERSION 3.13)
project(exported_controllers LANGUAGES C)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

foreach(name IN ITEMS @controllers@)
  add_library(${name}_controller STATIC ${name}.c)
  target_include_directories(${name}_controller PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
  target_compile_features(${name}_controller PUBLIC c_std_99)
  if(NOT MSVC)
    target_link_libraries(${name}_controller PUBLIC m)
  endif()

  if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
    add_executable(${name}_example ${name}_example.c)
    target_link_libraries(${name}_example PRIVATE ${name}_controller)
    string(TOUPPER ${name} upper)
    target_compile_definitions(${name}_example PRIVATE ${upper}_EXAMPLE=1)
  endif()
endforeach()
