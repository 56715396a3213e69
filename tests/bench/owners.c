/* owners: prints the subsystem of each range of the running kernel's code, guessed from names.
 * owners VMLINUX: prints the subsystem by source path, and the path.
 *
 * Each line is a start and an end, as offsets in the kernel's text, and then a name and a role.
 *
 * owners --hits PROFILE: prints each bin of kernel hits: its hits, its process, its driver if
 * that was guessed, and then its frames. A frame is an offset in the kernel's
 * text and a function, or else the name of a loadable module.
 */
#include <inttypes.h>

#include "code/debuginfo/dwarf.h"
#include "profile/pprof/pprof.h"
#include "space/kernel/subsystems.h"

struct listing {
	struct kp_strings *pool;
	struct kp_range text;
};

static void print(const struct listing *listing, struct kp_subsystem_range owner, const char *path)
{
	static const char *const roles[] = { [KP_ROLE_HELPER] = "helper",
					     [KP_ROLE_SERVICE] = "service",
					     [KP_ROLE_DRIVER] = "driver" };
	if (kp_range_has(listing->text, owner.code.start))
		printf("%" PRIu64 "\t%" PRIu64 "\t%s\t%s\t%s\n",
		       owner.code.start - listing->text.start, owner.code.end - listing->text.start,
		       owner.name, roles[owner.role], path);
}

static void print_unit(const char *path, struct kp_range code, void *context)
{
	static const char debian_tree[] = "/linux-";
	const struct listing *listing = context;
	const char *tree = *path == '/' ? strstr(path, debian_tree) : NULL;
	if (tree && strchr(tree + 1, '/'))
		path = strchr(tree + 1, '/') + 1;
	struct kp_subsystem_range owner = kp_subsystem_of_path(path, listing->pool);
	owner.code = code;
	print(listing, owner, path);
}

static int list_sources(struct listing *listing, const char *path, struct kp_error *err)
{
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_open(path, err);
	if (!elf)
		return -1;
	const struct kp_elf_section *text = kp_elf_section(elf, ".text");
	if (!text)
		return kp_fail(err, 0, "it has no code");
	listing->text = (struct kp_range){ text->address, text->address + text->size };
	return kp_dwarf_each_unit(elf, print_unit, listing, err);
}

static int list_guesses(struct listing *listing, struct kp_error *err)
{
	KP_AUTO(kp_kernel_names_close_p)
	struct kp_kernel_names *names = kp_kernel_names_open(false, err);
	if (!names)
		return -1;
	listing->text = kp_kernel_names_text(names);
	KP_AUTO_VEC kp_words drivers = { 0 };
	struct kp_subsystem_guess *guess = kp_read_driver_names(listing->pool, &drivers)
						   ? kp_subsystem_guess_create(names, &drivers)
						   : NULL;
	uint64_t address = listing->text.start;
	for (struct kp_subsystem_range owner;
	     guess && address < listing->text.end && kp_subsystem_guess_at(guess, address, &owner);
	     address = owner.code.end) {
		if (owner.name)
			print(listing, owner, "");
	}
	kp_subsystem_guess_destroy(guess);
	return address >= listing->text.end ? 0 : kp_no_memory(err);
}

static int print_bins(void *context, struct kp_profile *profile, struct kp_error *err)
{
	(void)context;
	(void)err;
	KP_EACH(bin, &profile->bins) {
		const struct kp_driver *driver = kp_bin_driver(profile, bin);
		if (!driver || bin->key.process == KP_NONE)
			continue;
		printf("%" PRIu64 "\t%s\t%s", bin->value.hits,
		       profile->catalog.processes.items[bin->key.process].name,
		       driver->guessed ? driver->name : "");
		struct kp_bin frame = *bin;
		do {
			const struct kp_module *module = kp_bin_module(profile, &frame);
			const struct kp_function *function = kp_bin_function(profile, &frame);
			if (module && module->kind == KP_MODULE_KERNEL)
				printf("\t%" PRIu64 " %s",
				       kp_bin_site(profile, &frame)->address - module->text_start,
				       function ? function->name : KP_UNKNOWN);
			else if (module && module->kind == KP_MODULE_LOADED_CODE)
				printf("\t%s", module->name);
		} while (kp_bin_to_caller(profile, &frame));
		putchar('\n');
	}
	return 0;
}

static int list_hits(const char *path, struct kp_error *err)
{
	KP_AUTO_FCLOSE FILE *file = fopen(path, "re");
	if (!file)
		return kp_fail(err, errno, "cannot read %s", path);
	return kp_profile_load((struct kp_input){ .stream = file, .name = path }, print_bins, NULL,
			       err);
}

int main(int argc, char **argv)
{
	struct kp_error err = { .text = "out of memory" };
	struct listing listing = { .pool = kp_strings_create() };
	bool failed = !listing.pool || (argc > 2   ? list_hits(argv[2], &err)
					: argc > 1 ? list_sources(&listing, argv[1], &err)
						   : list_guesses(&listing, &err));
	if (failed)
		fprintf(stderr, "owners: %s\n", err.text);
	kp_strings_destroy(listing.pool);
	return failed;
}
