/* The functions of the installed ale-py that the kernel calls. It ships no headers, so they are
 * found by their C++ names, and are called as C functions whose first argument is `this`. */
#ifndef SHMVEC_ATARI_ALE_H
#define SHMVEC_ATARI_ALE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* libstdc++'s std::string, std::vector<uint8_t> and std::filesystem::path */
typedef struct cxx_string {
    const char *text;
    size_t length, capacity, unused;
} cxx_string;

typedef struct cxx_bytes {
    uint8_t *begin, *end, *limit;
} cxx_bytes;

typedef struct cxx_path {
    cxx_string text;
    uintptr_t kind;
} cxx_path;

enum { CXX_PATH_OF_ONE_NAME = 3 };

#define ALE_ENVIRONMENT_RESET "_ZN3ale17StellaEnvironment5resetEv"
#define ALE_METHOD_(name) "_ZN3ale12ALEInterface" name
#define ALE_CONST_METHOD_(name) "_ZNK3ale12ALEInterface" name
#define ALE_STRING_ "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"

// clang-format off
/* X(result, member, parameters, symbol) */
#define ALE_FUNCTIONS(X)                                                                           \
    X(void, construct, (void *), ALE_METHOD_("C1Ev"))                                              \
    X(void, set_int, (void *, const cxx_string *, int), ALE_METHOD_("6setIntE" ALE_STRING_ "i"))   \
    X(void, set_float, (void *, const cxx_string *, float),                                        \
      ALE_METHOD_("8setFloatE" ALE_STRING_ "f"))                                                   \
    X(void, load, (void *, cxx_path *), ALE_METHOD_("7loadROMENSt10filesystem7__cxx114pathE"))     \
    X(void, set_mode, (void *, unsigned), ALE_METHOD_("7setModeEj"))                               \
    X(void, set_difficulty, (void *, unsigned), ALE_METHOD_("13setDifficultyEj"))                  \
    X(void, reset, (void *), ALE_METHOD_("10reset_gameEv"))                                        \
    X(int, act, (void *, int, float), ALE_METHOD_("3actENS_6ActionEf"))                            \
    X(int, lives, (void *), ALE_METHOD_("5livesEv"))                                               \
    X(bool, is_over, (void *, bool), ALE_CONST_METHOD_("9game_overEb"))                            \
    X(bool, is_truncated, (void *), ALE_CONST_METHOD_("14game_truncatedEv"))                       \
    X(int, frame, (void *), ALE_CONST_METHOD_("14getFrameNumberEv"))                               \
    X(int, episode_frame, (void *), ALE_CONST_METHOD_("21getEpisodeFrameNumberEv"))                \
    X(void *, ram, (void *), ALE_CONST_METHOD_("6getRAMEv"))                                       \
    X(void *, screen, (void *), ALE_CONST_METHOD_("9getScreenEv"))                                 \
    X(void, rgb, (void *, cxx_bytes *), ALE_CONST_METHOD_("12getScreenRGBERSt6vectorIhSaIhEE"))    \
    X(void, gray, (void *, cxx_bytes *),                                                           \
      ALE_CONST_METHOD_("18getScreenGrayscaleERSt6vectorIhSaIhEE"))                                \
    X(void, reset_environment, (void *), ALE_ENVIRONMENT_RESET)                                    \
    X(void *, generator, (void **), "_ZN3ale24StellaEnvironmentWrapper17getEnvironmentRNGEv")      \
    X(void, seed, (void *, uint32_t), "_ZN3ale6stella6Random4seedEj")                              \
    X(void *, begin_catch, (void *), "__cxa_begin_catch")                                          \
    X(void, end_catch, (void), "__cxa_end_catch")                                                  \
    X(const char **, caught_type, (void), "__cxa_current_exception_type")
// clang-format on

/* A loaded library. */
typedef struct ale_module {
    uintptr_t start, size, bias;
    const void *dynamic; /* its dynamic section */
} ale_module;

typedef struct ale_library {
#define X(result, member, parameters, symbol) result(*member) parameters;
    ALE_FUNCTIONS(X)
#undef X
    ale_module own, cxx; /* ale-py's library, and the C++ library beneath it */
} ale_library;

/* `handle` is from dlopen. Gives the name of what is missing, or NULL. */
const char *ale_find(ale_library *ale, void *handle);

#endif
