#pragma once

// The version of these headers. CMakeLists.txt reads it, and meson.build refuses to differ.

#define SLUICE_VERSION_MAJOR 0
#define SLUICE_VERSION_MINOR 3
#define SLUICE_VERSION_PATCH 0
