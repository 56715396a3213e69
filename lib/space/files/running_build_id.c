#include "space/files/running_build_id.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>

#include "code/elf/elf.h"

enum {
	MAX_NOTES_SIZE = 4096,
};

struct kp_build_id kp_running_build_id(const char *module)
{
	/* The name may come from a recording, and must not lead to another directory. */
	if (module && strchr(module, '/'))
		return (struct kp_build_id){ 0 };
	char path[PATH_MAX] = "/sys/kernel/notes";
	if (module)
		snprintf(path, sizeof path, "/sys/module/%s/notes/.note.gnu.build-id", module);
	uint8_t notes[MAX_NOTES_SIZE];
	KP_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? 0 : read(fd, notes, sizeof notes);
	return kp_build_id_in_notes(kp_cursor_make(notes, got > 0 ? (size_t)got : 0),
				    sizeof(uint32_t), BYTE_ORDER == BIG_ENDIAN);
}
