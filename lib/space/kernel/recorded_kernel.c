#include "space/kernel/recorded_kernel.h"

#include "base/file.h"
#include "base/macros.h"
#include "space/kernel/find_vmlinux.h"

/* KASLR moves the kernel by a multiple of the page size. */
static const uint64_t page_mask = 0xfff;

/* Old versions of perf record a core kernel mapping that overlaps the modules. */
static struct kp_range recorded_text(const struct kp_recorded_kernel *recorded)
{
	struct kp_range text = { recorded->start, recorded->start ? recorded->end : 0 };
	KP_EACH(module, &recorded->modules) {
		if (module->start > text.start)
			text.end = KP_MIN(text.end, module->start);
	}
	return text;
}

static struct kp_kallsyms *read_cached_symbols(const struct kp_recorded_files *files,
					       const struct kp_build_id *id)
{
	KP_AUTO_CLOSE int fd = kp_perf_cache_open(files->search->paths, id, "kallsyms");
	char *text = kp_read_fd(fd);
	struct kp_error ignored;
	return text ? kp_kallsyms_parse(text, &ignored) : NULL;
}

static struct kp_kernel_names *find_names(const struct kp_recorded_files *files,
					  struct kp_core_kernel *core)
{
	const struct kp_recorded_kernel *recorded = &files->recording->kernel;
	struct kp_build_id running = kp_running_build_id(NULL);
	KP_AUTO(kp_kernel_names_close_p)
	struct kp_kernel_names *names =
		kp_build_id_equal(&running, &core->build_id)
			? kp_kernel_names_open(files->wants_aliases, &core->problem)
			: NULL;
	core->is_running = names;
	names = names ?: kp_kernel_names_from(read_cached_symbols(files, &core->build_id));
	if (!names)
		return NULL;

	uint64_t anchor = kp_kernel_names_address(names, recorded->ref_symbol);
	core->shift = anchor - recorded->start;
	kp_kernel_names_move(names, anchor, recorded->start);
	struct kp_range text = kp_kernel_names_text(names);
	if (anchor && text.start && !(core->shift & page_mask)) {
		core->text = text;
		return KP_TAKE(names);
	}
	core->is_running = false;
	return kp_fail_null(&core->problem, 0,
			    "its symbols do not fit the address that was recorded");
}

/* Derives the slide from the vmlinux. _stext is in the first page of .text. So is _text, unless
 * .head.text comes first. */
static bool fit_vmlinux(const struct kp_recorded_kernel *recorded, struct kp_core_kernel *core)
{
	struct kp_range text = kp_elf_section_range(core->vmlinux, ".text");
	struct kp_range head = kp_elf_section_range(core->vmlinux, ".head.text");
	bool from_head = head.end && strcmp(recorded->ref_symbol, "_text") == 0;
	uint64_t anchor = from_head ? KP_MIN(head.start, text.start) : text.start;
	uint64_t slide = (recorded->start - anchor) & ~page_mask;
	if (text.start + slide >= text.end + slide)
		return false;
	core->slide = slide;
	core->text = (struct kp_range){ text.start + slide, text.end + slide };
	return true;
}

struct kp_kernel_names *kp_recorded_kernel_find(const struct kp_recorded_files *files,
						struct kp_core_kernel *core)
{
	const struct kp_recording *recording = files->recording;
	const struct kp_recorded_kernel *recorded = &recording->kernel;
	*core = (struct kp_core_kernel){
		.build_id = kp_recording_build_id(recording, KP_RECORDED_KERNEL),
		.text = recorded_text(recorded),
	};
	struct kp_error *problem = &core->problem;
	if (recording->arch && strcmp(recording->arch, "x86_64") == 0)
		core->slide = kp_sub_sat(recorded->start, KP_X86_64_TEXT_START) & ~page_mask;
	if (!recorded->start) {
		kp_error_set(problem, 0, "the recording does not say where the kernel was");
		kp_hint(problem, "Record as root, with kernel.kptr_restrict below 2.");
		return NULL;
	}
	if (!core->build_id.size) {
		kp_error_set(problem, 0,
			     "the recording has no build id to show which kernel it was");
		kp_hint(problem, "Record with perf record --buildid-mmap.");
		return NULL;
	}

	kp_error_set(problem, 0,
		     "it is not the running kernel, and no vmlinux has its build id, %s",
		     kp_build_id_format(&core->build_id).hex);
	kp_hint(problem, "Give its vmlinux to --debug-file, or set DEBUGINFOD_URLS.");
	struct kp_kernel_names *names = find_names(files, core);
	core->vmlinux = kp_vmlinux_find(files->search->paths, &core->build_id, recording->release);
	/* A vmlinux is hundreds of megabytes, so download it only if there are no other names. */
	if (!core->vmlinux && !names)
		core->vmlinux = kp_vmlinux_fetch(&files->search->debuginfod, &core->build_id);
	kp_debuginfod_explain(&files->search->debuginfod, problem);
	if (core->vmlinux && !fit_vmlinux(recorded, core))
		kp_elf_release(KP_TAKE(core->vmlinux));
	return names;
}
