#pragma once

// The version of these headers. CMakeLists.txt reads it, and meson.build refuses to differ.

/// The first number of the version.
#define SLUICE_VERSION_MAJOR 0
/// The second number of the version.
#define SLUICE_VERSION_MINOR 3
/// The third number of the version.
#define SLUICE_VERSION_PATCH 0
