/* Android's API levels, for sources that compare them. Here the level is Android 13's, whose NNAPI
 * nnport has, unless the build defines __ANDROID_API__ itself. */
#ifndef ANDROID_API_LEVEL_H
#define ANDROID_API_LEVEL_H

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define __ANDROID_API_G__ 9
#define __ANDROID_API_I__ 14
#define __ANDROID_API_J__ 16
#define __ANDROID_API_J_MR1__ 17
#define __ANDROID_API_J_MR2__ 18
#define __ANDROID_API_K__ 19
#define __ANDROID_API_L__ 21
#define __ANDROID_API_L_MR1__ 22
#define __ANDROID_API_M__ 23
#define __ANDROID_API_N__ 24
#define __ANDROID_API_N_MR1__ 25
#define __ANDROID_API_O__ 26
#define __ANDROID_API_O_MR1__ 27
#define __ANDROID_API_P__ 28
#define __ANDROID_API_Q__ 29
#define __ANDROID_API_R__ 30
#define __ANDROID_API_S__ 31
#define __ANDROID_API_T__ 33
#define __ANDROID_API_U__ 34
#define __ANDROID_API_V__ 35
#define __ANDROID_API_FUTURE__ 10000

#ifndef __ANDROID_API__
#define __ANDROID_API__ __ANDROID_API_T__
#endif
/* NOLINTEND(bugprone-reserved-identifier) */

static inline int android_get_device_api_level(void) { return __ANDROID_API_T__; }

#endif
