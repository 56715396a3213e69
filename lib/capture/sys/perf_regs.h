/* perf_regs.h - the masks of user registers to sample, for the architecture of this build.
 *
 * CFI may refer to any general register, so KP_USER_REGISTERS has all of them.
 */
#ifndef KP_CAPTURE_SYS_PERF_REGS_H
#define KP_CAPTURE_SYS_PERF_REGS_H

#include <elf.h>
#include <stdint.h>

#if defined(__x86_64__)
#define KP_NATIVE_MACHINE EM_X86_64
/* ax bx cx dx si di bp sp ip; and after the flags and the segments, r8 to r15 */
#define KP_USER_REGISTERS UINT64_C(0xff01ff)
#define KP_SP_AND_PC UINT64_C(0x180)
#elif defined(__aarch64__)
#define KP_NATIVE_MACHINE EM_AARCH64
/* x0 to x30, sp, pc */
#define KP_USER_REGISTERS UINT64_C(0x1ffffffff)
#define KP_SP_AND_PC UINT64_C(0x180000000)
#else
#define KP_NATIVE_MACHINE EM_NONE
#define KP_USER_REGISTERS UINT64_C(0)
#define KP_SP_AND_PC UINT64_C(0)
#endif

#endif
