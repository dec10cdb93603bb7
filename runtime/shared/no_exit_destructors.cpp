// The shared library is linked with --wrap=__cxa_atexit, so that none of its static objects is ever destroyed, and
// none of LLVM's inside it. The host may still use tfc while the process exits: from a destructor of its own, or from
// another thread that is in the middle of compiling.
//
// So nothing in the library may count on a static's destructor. That includes <iostream>, whose last one flushes the
// host's std::cout.

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses the name.
extern "C" __attribute__((visibility("hidden"))) int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
