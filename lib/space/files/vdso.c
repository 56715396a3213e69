#include "space/files/vdso.h"

#include "base/file.h"
#include "capture/sys/procfs.h"

enum {
	MAX_VDSO_SIZE = 1 << 20 /* it is a few pages */
};

/* Empty if the thread has exited, or has unmapped its vDSO. */
static struct kp_range find_vdso(pid_t tid)
{
	KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps;
	kp_proc_maps_init(&maps, tid, tid);
	for (struct kp_mmap_event mapped; kp_proc_maps_next(&maps, &mapped);) {
		if (strcmp(mapped.path, KP_VDSO) == 0 && mapped.end - mapped.start <= MAX_VDSO_SIZE)
			return (struct kp_range){ mapped.start, mapped.end };
	}
	return (struct kp_range){ 0 };
}

static int open_copy(const void *bytes, size_t size, struct kp_open_file *file,
		     struct kp_error *err)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_create(kp_memfd_from(bytes, size));
	if (elf && kp_elf_load(elf, err))
		return -1;
	if (!kp_open_file_init(file, elf))
		return kp_fail(err, errno, "it cannot be copied");
	file->copied = true;
	return 0;
}

int kp_open_vdso(struct kp_open_file *file, struct kp_error *err)
{
	struct kp_range own = find_vdso(getpid());
	if (!own.end)
		return kp_fail(err, 0, "kprof has no vDSO of its own to read");
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives the address as a number */
	return open_copy((const void *)own.start, own.end - own.start, file, err);
}

int kp_open_vdso32(pid_t tid, struct kp_open_file *file, struct kp_error *err)
{
	struct kp_range range = find_vdso(tid);
	size_t size = range.end - range.start;
	KP_AUTO_FREE uint8_t *bytes = size && kp_vdso_is_32_bit(range.start) ? malloc(size) : NULL;
	if (!bytes || kp_proc_copy(tid, range.start, bytes, size) != size)
		return kp_fail(err, 0,
			       "it is the vDSO of a 32-bit process whose memory could not be read");
	return open_copy(bytes, size, file, err);
}
