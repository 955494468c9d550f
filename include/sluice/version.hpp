#pragma once

// The version of these headers. The packaging test holds it equal to the one in meson.build.

#define SLUICE_VERSION_MAJOR 0
#define SLUICE_VERSION_MINOR 1
#define SLUICE_VERSION_PATCH 0
