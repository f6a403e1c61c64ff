# Turns add_test(name program ...) into the form that gets the emulator. Name it in CMAKE_PROJECT_INCLUDE.
include_guard(GLOBAL)
function(add_test first)
    math(EXPR last "${ARGC} - 1")
    set(words "")
    foreach(index RANGE 1 ${last})
        string(APPEND words " \"\${ARGV${index}}\"")  # one by one, since a list would lose an empty one
    endforeach()
    if(NOT first STREQUAL "NAME")
        set(words "\"\${first}\" COMMAND ${words}")
    endif()
    cmake_language(EVAL CODE "_add_test(NAME ${words})")
endfunction()
