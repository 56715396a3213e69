#include "code/funcmap/operand_names.h"

#include <inttypes.h>

#include "code/funcmap/clues.h"

enum {
	MAX_QUOTED = 40
};

static char *label_name(const char *name)
{
	return name ? kp_function_label(&(struct kp_function){ .name = name }) : NULL;
}

static char *label_offset(const struct kp_function *function, uint64_t address)
{
	KP_AUTO_FREE char *name = kp_function_marked_label(function);
	char *label;
	if (!name || address == function->start)
		return KP_TAKE(name);
	return asprintf(&label, "%s+0x%" PRIx64, name, address - function->start) < 0 ? NULL
										      : label;
}

static char *quote(const char *text)
{
	char *label;
	return text && asprintf(&label, "\"%.*s%s\"", MAX_QUOTED, text,
				strlen(text) > MAX_QUOTED ? "..." : "") >= 0
		       ? label
		       : NULL;
}

/* kallsyms has no sizes, so it names only the first address of a function. */
static const char *kernel_name(const struct kp_kernel_image *kernel, uint64_t address)
{
	if (!kernel || !kernel->symbols)
		return NULL;
	address += kernel->bias;
	struct kp_kernel_symbols there =
		kp_kallsyms_in(kernel->symbols, (struct kp_range){ address, address + 1 });
	KP_EACH(symbol, &there) {
		if (symbol->is_function)
			return symbol->name;
	}
	return NULL;
}

static char *label_code(const struct kp_operand_sources *sources, uint64_t address, bool only_start)
{
	struct kp_function mapped;
	const struct kp_function *function =
		sources->jit ? kp_jit_find(sources->jit, address, sources->epoch) : NULL;
	if (sources->map && kp_funcmap_find(sources->map, address, &mapped) &&
	    kp_funcmap_classify(sources->map, &mapped))
		function = &mapped;
	if (function && function->bounded_by != KP_BOUNDS_GAP &&
	    (address == function->start ||
	     (!only_start && function->bounded_by != KP_BOUNDS_ASSUMED)))
		return label_offset(function, address);
	return sources->kmod ? NULL : label_name(kernel_name(sources->kernel, address));
}

char *kp_operand_name(const struct kp_operand_sources *sources, const struct kp_function *function,
		      uint64_t address, const struct kp_instruction *instruction)
{
	uint64_t target = instruction->target;
	if (instruction->operand == KP_OPERAND_NONE || instruction->operand == KP_OPERAND_PUSHED)
		return NULL;
	const struct kp_kmod_import *import =
		sources->kmod ? kp_vec_floor(&sources->kmod->imports, address,
					     address + instruction->size - 1)
			      : NULL;
	if (import && import->address >= address)
		return label_name(import->name);

	if (instruction->operand == KP_OPERAND_CODE) {
		bool recursive = instruction->flow == KP_FLOW_CALL && target == function->start;
		bool is_internal = target >= function->start && target < function->end;
		return is_internal && !recursive ? NULL : label_code(sources, target, false);
	}
	const struct kp_image *image = sources->map ? kp_funcmap_image(sources->map) : NULL;
	if (!image)
		return NULL;
	if (instruction->operand == KP_OPERAND_MEMORY) {
		const struct kp_got_entry *got = kp_image_got_entry(image, target);
		return got ? label_name(got->name) : NULL;
	}
	return kp_ranges_find(&image->code, target) ? label_code(sources, target, true)
						    : quote(kp_string_at(image, target));
}
