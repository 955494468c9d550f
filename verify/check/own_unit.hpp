#pragma once

// Included by a flag in each instrumented file of libsluice. Every instrumented file calls
// __tsan_init() once, and these bytes count the calls that say nothing of the program's own files.

[[gnu::used, gnu::retain, gnu::section("sluice_check_units")]] static const char sluice_check_unit =
    0;
