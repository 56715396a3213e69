/* fingerprint.h - tell apart different files that have one build id.
 *
 * A fingerprint is a set of checksums of parts of a file. Stripping a file, or making a debug file
 * from it, removes some of the parts and changes none. So two files are of one build unless a part
 * that both have differs. The checksums are saved in profiles: never change how one is computed.
 */
#ifndef KP_CODE_ELF_FINGERPRINT_H
#define KP_CODE_ELF_FINGERPRINT_H

#include "code/elf/elf.h"

/* A member is 0 if the file lacks the part, or was not read. */
struct kp_fingerprint {
	uint32_t layout;  /* the address and size of .text */
	uint32_t code;    /* up to 256 KiB of .text or, with no layout, of the code segment */
	uint32_t exports; /* the names and addresses of the functions in .dynsym */
	uint32_t starts;  /* the addresses of the functions in .symtab, which may list only some */
	uint32_t names;   /* their names */
	uint32_t link;    /* the CRC-32 of the debug file, from .gnu_debuglink */
};

/* `elf` must be loaded. */
struct kp_fingerprint kp_fingerprint_of(const struct kp_elf *elf);

static inline bool kp_fingerprint_is_known(const struct kp_fingerprint *fingerprint)
{
	return fingerprint->layout || fingerprint->code;
}

static inline bool kp_fingerprint_equal(const struct kp_fingerprint *a,
					const struct kp_fingerprint *b)
{
	return memcmp(a, b, sizeof *a) == 0;
}

/* True if the two cannot be of one build. The links do not count: a debug file that is compressed
 * or made again has another checksum. */
bool kp_fingerprints_conflict(const struct kp_fingerprint *a, const struct kp_fingerprint *b);

bool kp_fingerprints_link_to_different_files(const struct kp_fingerprint *a,
					     const struct kp_fingerprint *b);

/* True if the two have the same symbols or the same debug file. Two stripped files can be equal in
 * every byte, though their functions had different names. */
bool kp_fingerprints_have_same_names(const struct kp_fingerprint *a,
				     const struct kp_fingerprint *b);

/* The number of parts that both have, and that are equal. */
unsigned int kp_fingerprints_agreement(const struct kp_fingerprint *a,
				       const struct kp_fingerprint *b);

/* Adds the parts that only `other`, which is of the same build, has. */
void kp_fingerprint_complete(struct kp_fingerprint *fingerprint,
			     const struct kp_fingerprint *other);

#endif
