#include "code/funcmap/from_kernel.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "code/isa/disassembler.h"
#include "code/symbols/kmod.h"
#include "code/symbols/symtab.h"

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#elif defined(__aarch64__)
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_NONE
#endif

enum {
	MAX_CODE_SIZE = 64 << 20
};

void kp_kernel_image_deinit(struct kp_kernel_image *kernel)
{
	kp_candidates_deinit(&kernel->names);
	kp_vec_deinit(&kernel->code);
	free(KP_TAKE(kernel->bytes));
	kp_elf_release(KP_TAKE(kernel->elf));
}

int kp_kcore_open(struct kp_error *err)
{
	KP_AUTO_CLOSE int fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		return kp_take_fd(&fd);
	int errnum = fd < 0 ? errno : EINVAL;
	KP_AUTO_FREE char *lockdown = kp_read_text("/sys/kernel/security/lockdown");
	const char *more = "";
	if (errnum == ENOENT) {
		kp_error_set(err, 0, "this kernel was built without /proc/kcore");
	} else if (errnum == EINVAL) {
		kp_error_set(err, 0, "something is mounted over /proc/kcore, as in a container");
		more = "\nOr run kprof as root outside the container.";
	} else if (lockdown && strstr(lockdown, "[confidentiality]")) {
		kp_error_set(err, 0, "kernel lockdown forbids reading /proc/kcore, even to root");
	} else {
		kp_error_set(err, errnum, "cannot read /proc/kcore");
		more = geteuid() ? "\nOr run kprof with sudo."
				 : "\nOr give kprof CAP_SYS_RAWIO, on a kernel that is not locked "
				   "down.";
	}
	kp_hint(err, KP_VMLINUX_REMEDY "%s", more);
	return -1;
}

static bool read_range(const struct kp_elf *elf, uint64_t address, uint8_t *to, uint64_t size)
{
	KP_EACH(segment, &elf->segments) {
		uint64_t offset = address - segment->address;
		if (segment->type == PT_LOAD && offset < segment->size &&
		    size <= segment->size - offset)
			return pread(elf->fd, to, size, (off_t)(segment->offset + offset)) ==
			       (ssize_t)size;
	}
	return false;
}

static bool copy_code(struct kp_kernel_image *kernel, struct kp_elf *elf, uint64_t bias)
{
	uint64_t total = 0;
	KP_EACH(range, &kernel->code)
		total += range->end - range->start;
	KP_AUTO_FREE uint8_t *bytes =
		elf && total && total <= MAX_CODE_SIZE ? calloc(total, 1) : NULL;
	struct kp_error ignored;
	if (!bytes || kp_elf_load(elf, &ignored) ||
	    (elf->sections.count && !kp_elf_section(elf, ".text")))
		return false;

	uint8_t *to = bytes;
	KP_EACH(range, &kernel->code) {
		if (!read_range(elf, range->start + bias, to, range->end - range->start))
			return false;
		to += range->end - range->start;
	}
	/* Memory that has been freed, or may not be read, reads as zeros. */
	if (!bytes[0] && memcmp(bytes, bytes + 1, total - 1) == 0)
		return false;
	kernel->bytes = KP_TAKE(bytes);
	return true;
}

bool kp_kernel_image_copy(struct kp_kernel_image *kernel, int kcore, uint64_t bias)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_create(fcntl(kcore, F_DUPFD_CLOEXEC, 0));
	return copy_code(kernel, elf, bias);
}

bool kp_kernel_image_copy_vmlinux(struct kp_kernel_image *kernel)
{
	return copy_code(kernel, kernel->elf, 0);
}

static bool add_spans(const struct kp_kernel_image *kernel, struct kp_image *image)
{
	const uint8_t *bytes = kernel->bytes;
	KP_EACH(range, &kernel->code) {
		if (!kp_vec_push(&image->spans, (struct kp_span){ *range, bytes }))
			return false;
		bytes += range->end - range->start;
	}
	return true;
}

/* Adds the symbols of the vmlinux or .ko, and the code of a .ko if the image has none yet. */
static bool read_file(const struct kp_kernel_image *kernel, struct kp_candidates *vmlinux,
		      struct kp_candidates *sized, struct kp_image *image)
{
	struct kp_elf *elf = kernel->elf;
	struct kp_error ignored;
	if (!elf || kp_elf_load(elf, &ignored))
		return true;
	image->machine = elf->machine;
	if (elf->type == ET_REL)
		return kp_kmod_read(elf->fd, &kernel->names, sized, image);
	if (!vmlinux->list.count &&
	    !kp_symtab_collect(elf->fd, KP_NAME_DEBUG, vmlinux, &(struct kp_symbol_tables){ 0 }))
		return false;
	KP_EACH(candidate, &vmlinux->list) {
		if (kp_ranges_find(&kernel->code, candidate->function.start) &&
		    !kp_vec_push(&sized->list, *candidate))
			return false;
	}
	return true;
}

/* Splits the code ranges at each symbol. Even a marker symbol ends the function before it. */
static bool split_code(const struct kp_kernel_image *kernel, struct kp_image *image)
{
	KP_AUTO_VEC kp_ranges pieces = { 0 };
	bool ok = true;
	KP_EACH(candidate, &kernel->names.list)
		ok = ok && kp_vec_push(&pieces, (struct kp_range){ candidate->function.start,
								   candidate->function.end });
	kp_ranges_normalise(&pieces);

	KP_EACH(range, &kernel->code) {
		kp_ranges inside = kp_vec_slice(&pieces, start, range->start, range->end);
		uint64_t done = range->start;
		KP_EACH(piece, &inside) {
			ok = ok &&
			     kp_vec_push(&image->code, (struct kp_range){ done, piece->start }) &&
			     kp_vec_push(&image->code, *piece);
			done = piece->end;
		}
		ok = ok && kp_vec_push(&image->code, (struct kp_range){ done, range->end });
	}
	kp_ranges_normalise(&image->code);
	return ok;
}

/* Filters the sized symbols from the file, and adds each kallsyms name that they do not cover. If
 * the code can be disassembled, the name is added with no size, so that the finder bounds it. */
static bool add_names(const struct kp_kernel_image *kernel, const struct kp_image *image,
		      struct kp_candidates *candidates)
{
	size_t kept = 0;
	KP_AUTO_VEC kp_ranges covered = { 0 };
	KP_EACH(candidate, &candidates->list) {
		struct kp_range range = { candidate->function.start, candidate->function.end };
		if (range.start == range.end || !kp_ranges_find(&image->code, range.start) ||
		    kp_kernel_name_is_marker(candidate->function.name))
			continue;
		if (!kp_vec_push(&covered, range))
			return false;
		candidates->list.items[kept++] = *candidate;
	}
	candidates->list.count = kept;
	kp_ranges_normalise(&covered);

	KP_EACH(candidate, &kernel->names.list) {
		struct kp_function function = candidate->function;
		bool can_decode =
			kp_can_disassemble(image) && kp_image_at(image, function.start).left;
		if (function.bounded_by == KP_BOUNDS_ASSUMED && can_decode)
			function = (struct kp_function){ function.start, function.start,
							 function.name, KP_NAME_KALLSYMS,
							 .bounded_by = KP_BOUNDS_SYMBOL };
		if (!kp_ranges_find(&covered, function.start) &&
		    !kp_candidates_add(candidates, function, candidate->binding))
			return false;
	}
	return true;
}

struct kp_funcmap *kp_kernel_image_funcmap(const struct kp_kernel_image *kernel,
					   struct kp_candidates *vmlinux, struct kp_error *err)
{
	KP_AUTO(kp_image_deinit)
	struct kp_image image = { .machine = NATIVE_MACHINE,
				  .is_kernel = true,
				  .has_most_symbols = kernel->is_core };
	KP_AUTO(kp_candidates_deinit) struct kp_candidates candidates = { 0 };
	if ((kernel->bytes && !add_spans(kernel, &image)) ||
	    !read_file(kernel, vmlinux, &candidates, &image) || !split_code(kernel, &image) ||
	    !add_names(kernel, &image, &candidates))
		return kp_no_memory_null(err);
	return kp_funcmap_create(&candidates, &image, err);
}
