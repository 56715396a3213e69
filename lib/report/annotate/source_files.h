/* source_files.h - the text of source lines, from the files that are here now.
 *
 * The paths are chosen by whoever built a program or wrote a profile, who must not be able to have
 * kprof show a file that they cannot read. So a file is read only if anyone could read it; or else
 * if it is named like source code and the module's author owns it, or is root.
 */
#ifndef KP_REPORT_ANNOTATE_SOURCE_FILES_H
#define KP_REPORT_ANNOTATE_SOURCE_FILES_H

#include "profile/data/profile.h"

/* The files that have been read. A zeroed one has none. */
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
	bool withheld;     /* it is there, but is not to be shown */
};

void kp_source_texts_deinit(struct kp_source_texts *texts);

/* Reads a file, unless it has been read. Valid until the next call; NULL if memory ran out. */
const struct kp_source_text *kp_source_file(struct kp_source_texts *texts,
					    const struct kp_module *module, const char *path);

/* Returns a line without its indentation and its end, valid as long as `texts`; or NULL if it
 * cannot be had. Accepts a NULL line. The text must be escaped. */
const char *kp_source_text_of(struct kp_source_texts *texts, const struct kp_module *module,
			      const struct kp_line *line);

#endif
