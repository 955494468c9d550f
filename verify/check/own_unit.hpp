#pragma once

// Included by a flag in each instrumented file of libsluice, to which it adds one byte. Every
// instrumented file calls __tsan_init() once, so more calls than bytes show that some of the
// program's own files are instrumented.

[[gnu::used, gnu::retain, gnu::section("sluice_check_units")]] static const char sluice_check_unit =
    0;
