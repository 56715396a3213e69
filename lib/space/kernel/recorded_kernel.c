#include "space/kernel/recorded_kernel.h"

#include "base/file.h"
#include "base/macros.h"
#include "space/kernel/find_vmlinux.h"

/* KASLR moves the kernel by whole pages, at the least. */
static const uint64_t page_mask = 0xfff;

/* Old versions of perf let the core's map run on over the modules. */
static struct kp_range recorded_text(const struct kp_recorded_kernel *recorded)
{
	struct kp_range text = { recorded->start, recorded->start ? recorded->end : 0 };
	KP_EACH(module, &recorded->modules) {
		if (module->start > text.start)
			text.end = KP_MIN(text.end, module->start);
	}
	return text;
}

static struct kp_kallsyms *read_cached_symbols(const struct kp_recorded_files *archive,
					       const struct kp_build_id *id)
{
	KP_AUTO_CLOSE int fd = kp_perf_cache_open(archive->search->places, id, "kallsyms");
	char *text = kp_read_rest(fd);
	struct kp_error ignored;
	return text ? kp_kallsyms_parse(text, &ignored) : NULL;
}

static void find_symbols(const struct kp_recorded_files *archive,
			 struct kp_recorded_vmlinux *kernel)
{
	const struct kp_recorded_kernel *recorded = &archive->recording->kernel;
	struct kp_build_id running = kp_running_build_id(NULL);
	if (kp_build_id_equal(&running, &kernel->build_id))
		kernel->symbols = kp_kallsyms_read(&kernel->problem);
	kernel->is_running = kernel->symbols;
	if (!kernel->symbols)
		kernel->symbols = read_cached_symbols(archive, &kernel->build_id);
	if (!kernel->symbols)
		return;

	uint64_t anchor = kp_kallsyms_between(kernel->symbols, recorded->anchor, "_etext").start;
	kernel->shift = anchor - recorded->start;
	kp_kallsyms_move_core(kernel->symbols, anchor, recorded->start);
	struct kp_range text = kp_kallsyms_between(kernel->symbols, "_stext", "_etext");
	if (anchor && text.start && !(kernel->shift & page_mask)) {
		kernel->text = text;
		return;
	}
	kp_kallsyms_destroy(KP_TAKE(kernel->symbols));
	kernel->is_running = false;
	kp_describe(&kernel->problem, 0, "its symbols do not fit the address that was recorded");
}

static int open_vmlinux(const struct kp_recorded_files *archive,
			const struct kp_recorded_vmlinux *kernel)
{
	int fd = kp_vmlinux_find(archive->search->places, &kernel->build_id,
				 archive->recording->release);
	/* It is hundreds of megabytes, so it is fetched only if there is nothing else. */
	return fd >= 0 || kernel->symbols
		       ? fd
		       : kp_vmlinux_fetch(&archive->search->debuginfod, &kernel->build_id);
}

/* _stext is in the first page of .text, and so is _text unless a section of its own comes first. */
static bool fit_vmlinux(const struct kp_recorded_kernel *recorded,
			struct kp_recorded_vmlinux *kernel)
{
	KP_AUTO(kp_elf_deinit) struct kp_elf elf = { 0 };
	struct kp_error ignored;
	if (kp_elf_init(&elf, kernel->vmlinux, &ignored))
		return false;
	struct kp_range text = kp_elf_section_range(&elf, ".text");
	struct kp_range head = kp_elf_section_range(&elf, ".head.text");
	bool from_head = head.end && strcmp(recorded->anchor, "_text") == 0;
	uint64_t anchor = from_head ? KP_MIN(head.start, text.start) : text.start;
	uint64_t slide = (recorded->start - anchor) & ~page_mask;
	if (text.start + slide >= text.end + slide)
		return false;
	kernel->slide = slide;
	kernel->text = (struct kp_range){ text.start + slide, text.end + slide };
	return true;
}

void kp_recorded_vmlinux_find(const struct kp_recorded_files *archive,
			      struct kp_recorded_vmlinux *kernel)
{
	const struct kp_recording *recording = archive->recording;
	const struct kp_recorded_kernel *recorded = &recording->kernel;
	*kernel = (struct kp_recorded_vmlinux){
		.build_id = kp_recording_build_id(recording, KP_RECORDED_KERNEL),
		.text = recorded_text(recorded),
		.vmlinux = -1,
	};
	struct kp_error *problem = &kernel->problem;
	if (recording->machine && strcmp(recording->machine, "x86_64") == 0)
		kernel->slide = kp_sub_sat(recorded->start, KP_X86_64_TEXT_START) & ~page_mask;
	if (!recorded->start) {
		kp_describe(problem, 0, "the recording does not say where the kernel was");
		kp_hint(problem, "Record as root, with kernel.kptr_restrict below 2.");
		return;
	}
	if (!kernel->build_id.size) {
		kp_describe(problem, 0,
			    "the recording has no build id to show which kernel it was");
		kp_hint(problem, "Record with perf record --buildid-mmap.");
		return;
	}

	kp_describe(problem, 0, "it is not the running kernel, and no vmlinux has its build id, %s",
		    kp_build_id_format(&kernel->build_id).hex);
	kp_hint(problem, "Give its vmlinux to --debug-file, or set DEBUGINFOD_URLS.");
	find_symbols(archive, kernel);
	kernel->vmlinux = open_vmlinux(archive, kernel);
	kp_debuginfod_explain(&archive->search->debuginfod, problem);
	if (kernel->vmlinux >= 0 && !fit_vmlinux(recorded, kernel))
		kp_close(&kernel->vmlinux);
}
