/* source_files.h - read the text of source lines from the files on this machine.
 *
 * Whoever built a program or wrote a profile chose the paths, and must not be able to make kprof
 * show a file that they cannot read. So a file is shown only if every user can read it; or if it is
 * named like source code, and the module's author is root or owns the file.
 */
#ifndef KP_REPORT_ANNOTATE_SOURCE_FILES_H
#define KP_REPORT_ANNOTATE_SOURCE_FILES_H

#include "profile/data/profile.h"

/* A cache of the files that have been read. It starts zeroed. */
struct kp_source_texts {
	KP_VEC(struct kp_source_text) files;
	size_t bytes;
};

struct kp_source_text {
	const char *path;
	const struct kp_module *module;
	char *text;
	KP_VEC(const char *) lines;
	uint64_t modified; /* on CLOCK_REALTIME */
	bool withheld;     /* the file exists, but may not be shown */
};

void kp_source_texts_deinit(struct kp_source_texts *texts);

/* Reads a file, unless it is cached. Valid until the next call. NULL if memory ran out. */
const struct kp_source_text *kp_source_file(struct kp_source_texts *texts,
					    const struct kp_module *module, const char *path);

/* Returns the trimmed text of a line, valid as long as `texts`; or NULL if it is not available.
 * Accepts a NULL line. The caller must escape the text. */
const char *kp_source_text_of(struct kp_source_texts *texts, const struct kp_module *module,
			      const struct kp_line *line);

#endif
