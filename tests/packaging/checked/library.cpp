// awkward_test.cpp links one copy of this, and loads another as a plug-in.

#include <pthread.h>

namespace {

int forks = 0;
const int kRegistered = pthread_atfork(nullptr, nullptr, [] { ++forks; });

}  // namespace

extern "C" int forks_seen() { return kRegistered == 0 ? forks : -1; }
