cmake_minimum_required(VERSION 3.21)
project(demo C)
enable_testing()

add_executable(status status.c)
add_test(NAME passes COMMAND status 0)
add_test(NAME fails COMMAND status 1)
add_test(NAME skipped COMMAND status 77)
set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 77)
