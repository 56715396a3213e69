/* file.h - reading the kernel's text files, and opening files that others control.
 *
 * A missing file is routine for these callers, so failures are told by errno alone.
 */
#ifndef KP_BASE_FILE_H
#define KP_BASE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Returns the whole file, terminated, for the caller to free; or NULL. The path is a format. */
char *kp_read_text(const char *path_format, ...) KP_PRINTF(1, 2);

/* The same for the rest of an open file. Accepts -1. Both refuse more than 512 MiB. */
char *kp_read_rest(int fd);

/* Returns the number that a sysctl file holds, or `otherwise`. */
long kp_read_sysctl(const char *path, long otherwise);

/* Returns what follows `label` and any blanks, on the line that starts with it; or NULL. */
const char *kp_labelled_value(const char *text, const char *label);

/* Returns the next line of *text with its newline cut off, and advances; NULL at the end. */
char *kp_next_line(char **text);

/* Returns the next blank-separated word of *text, terminated, and advances; "" at the end. */
char *kp_next_word(char **text);

/* Opens a file for reading only if it is regular, so that a FIFO cannot block kprof and a device
 * sees no open(). Returns -1, with errno EINVAL, for anything else, and for what is in /proc, /sys
 * and their like. */
int kp_open_regular(const char *path);

/* The same for a name in a directory that anyone can write in: it must not be a symbolic link. */
int kp_open_regular_entry(int directory, const char *name);

/* Returns an O_PATH descriptor, with the path and its symbolic links confined to `root`; or -1. */
int kp_open_path_in(int root, const char *path);

/* kp_open_regular(), with the path confined in the same way. */
int kp_open_regular_in(int root, const char *path);

/* Returns a descriptor of an anonymous file that holds these bytes, or -1. */
int kp_memfd_from(const void *bytes, size_t size);

enum {
	KP_SPARE_DESCRIPTORS = 16
};

/* Returns fd, or closes it and returns -1 with errno EMFILE if keeping it would leave too few for
 * reading /proc and for naming. Accepts -1. */
int kp_keep_fd_if_spare(int fd);

/* The same, but leaves a quarter of the rest too. It is for what there may be any number of. */
int kp_keep_fd_if_plentiful(int fd);

/* Lets kprof open as many descriptors as its hard limit allows. */
void kp_raise_descriptor_limit(void);

bool kp_write_all(int fd, const void *bytes, size_t size);

/* Finds the one user, root aside, who could have written a file. False if there are several. */
bool kp_file_sole_writer(int fd, uint32_t *user);

struct kp_path {
	char text[PATH_MAX];
};

/* Where an open file is now, with no symbolic links; "" if that cannot be told. */
struct kp_path kp_path_of(int fd);

/* What follows the last slash. */
const char *kp_base_name(const char *path);

#endif
