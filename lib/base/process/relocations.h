/* relocations.h - give back the pages that only the dynamic linker needed.
 *
 * The relocation tables of capstone and libpfm4 are a fifth of kprof's resident memory.
 */
#ifndef KP_BASE_PROCESS_RELOCATIONS_H
#define KP_BASE_PROCESS_RELOCATIONS_H

/* Drops the tables from the resident set. Any that is read later is faulted in again. */
void kp_drop_relocations(void);

#endif
