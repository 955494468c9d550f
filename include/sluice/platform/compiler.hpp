#pragma once

// All that depends on the compiler and its flags, so that the rest of the library is standard C++.

#if __cplusplus < 202002L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#error "sluice needs C++20: compile with -std=c++20 or later"
#endif

// A missing file ends the compilation at once, where an #error would be buried under others.
// Apple's clang 15 is LLVM's 16.
#if (defined(__clang__) && __clang_major__ < (defined(__apple_build_version__) ? 15 : 16)) || \
    (defined(__GNUC__) && !defined(__clang__) && __GNUC__ < 11)
#include "sluice needs g++ 11, clang 16, or a later one"
#endif

#if defined(_WIN32) && (defined(min) || defined(max))
#error "sluice needs std::min and std::max: define NOMINMAX before including <windows.h>"
#endif

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#if defined(_MSC_VER) && !defined(__clang__)
#include <intrin.h>
#endif

// Marks what crosses a shared library's boundary: a function that is defined in src/, or a type
// that is thrown. No variable is exported, so users of a DLL need no dllimport and no macro.
#if defined(SLUICE_BUILDING_DLL)
#define SLUICE_API __declspec(dllexport)
#elif defined(_WIN32) || !defined(__GNUC__)
#define SLUICE_API
#else
#define SLUICE_API __attribute__((visibility("default")))
#endif

// The queues' fast paths lose a third of their speed to a call, yet are too long for a compiler to
// inline unasked. Debug builds keep the calls.
#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define SLUICE_FAST_PATH [[gnu::always_inline]]
#elif defined(_MSC_VER) && !defined(__clang__) && !defined(_DEBUG)
#define SLUICE_FAST_PATH [[msvc::forceinline]]
#else
#define SLUICE_FAST_PATH
#endif

// A slow path is never inlined. A cold one is also placed away from hot code. A flat one inlines
// all that it calls.
#if defined(__GNUC__) || defined(__clang__)
#define SLUICE_SLOW_PATH [[gnu::noinline]]
#define SLUICE_COLD_PATH [[gnu::cold, gnu::noinline]]
#define SLUICE_FLAT_PATH [[gnu::flatten]]
#define SLUICE_PRAGMA(text) _Pragma(#text)
#define SLUICE_UNROLL(times) SLUICE_PRAGMA(GCC unroll times)
#else
#define SLUICE_SLOW_PATH [[msvc::noinline]]
#define SLUICE_COLD_PATH [[msvc::noinline]]
#define SLUICE_FLAT_PATH
#define SLUICE_UNROLL(times)
#endif

#if defined(__unix__) || defined(__APPLE__)
#define SLUICE_HAS_POSIX 1
#else
#define SLUICE_HAS_POSIX 0
#endif

#if defined(__cpp_rtti) || defined(_CPPRTTI)
#define SLUICE_HAS_RTTI 1
#else
#define SLUICE_HAS_RTTI 0
#endif

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define SLUICE_HAS_EXCEPTIONS 1
#define SLUICE_TRY try
#define SLUICE_CATCH_ALL catch (...)
#else
#define SLUICE_HAS_EXCEPTIONS 0
#define SLUICE_TRY if (true)
#define SLUICE_CATCH_ALL else
#endif

namespace sluice::platform {

/// `throw error`. Without exceptions it prints the error's message and aborts.
template <class Error>
[[noreturn]] void throw_error(Error&& error) {
#if SLUICE_HAS_EXCEPTIONS
  throw std::forward<Error>(error);
#else
  std::fprintf(stderr, "%s\n", error.what());
  std::abort();
#endif
}

}  // namespace sluice::platform
