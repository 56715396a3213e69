#include "unit.h"

#include "base/file.h"
#include "base/text.h"
#include "space/kernel/subsystems.h"

enum {
	SPACING = 0x400
};

/* Lays functions out in the order given. Expects "name first last;" for each run of functions that
 * get the same subsystem, by position. */
static void check_guess(const char *functions, const char *expected)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);
	KP_AUTO_FREE char *words = strdup(functions);
	unsigned end = SPACING;
	for (char *rest = words, *name; *(name = kp_next_word(&rest)); end += SPACING)
		fprintf(out, "%x t %s\n", end, name);
	fprintf(out, "%x T _stext\n%x T _etext\n", SPACING, end);
	struct kp_error err;
	KP_AUTO(kp_kernel_names_close_p)
	struct kp_kernel_names *names =
		kp_kernel_names_from(kp_kallsyms_parse(kp_close_memstream(out, &text), &err));

	const char *drivers[] = { "acme", "page_alloc", "kvm" };
	struct kp_subsystem_guess *guess =
		kp_subsystem_guess_create(names, &(kp_words){ drivers, KP_COUNT(drivers), 0 });
	KP_AUTO_FREE char *runs = NULL;
	out = open_memstream(&runs, &size);
	const char *current = NULL;
	for (unsigned address = SPACING; address <= end; address += SPACING) {
		struct kp_subsystem_range range;
		require(kp_subsystem_guess_at(guess, address, &range));
		const char *name = range.name;
		if (name != current && current)
			fprintf(out, " %u;", address / SPACING - 1);
		if (name != current && name)
			fprintf(out, "%s %u", name, address / SPACING);
		current = name;
	}
	kp_subsystem_guess_destroy(guess);
	require(kp_close_memstream(out, &runs));
	assert_string_equal(runs, expected);
}

TEST(a_cluster_includes_the_functions_between_its_matches)
{
	check_guess("first acme_open helper __acme_read tcp_stray acme_ioctl acme_close.cold last",
		    "acme 2 7;");
	check_guess("tcp_a tcp_b tcp_c tcp_d between udp_a udp_b udp_c udp_d", "tcp 1 4;udp 6 9;");
}

TEST(a_name_alone_proves_nothing)
{
	check_guess("acme_open acme_read acme_close acmes_a acmes_b acmes_c acmes_d", "");
	check_guess("__noinstr_text_start acme_a do_syscall_64 acme_b acme_c acme_d "
		    "__noinstr_text_end",
		    "");
}

TEST(the_table_outranks_the_names_in_sys)
{
	check_guess("page_alloc_a page_alloc_b page_alloc_c page_alloc_d", "mm 1 4;");
	check_guess("kmem_cache_alloc kmem_cache_free kmalloc_trace kfree", "");
}

TEST(a_name_from_another_directory_is_no_evidence)
{
	KP_AUTO_FREE char *functions = NULL;
	size_t size;
	FILE *out = open_memstream(&functions, &size);
	for (int i = 0; i < 120; i++)
		fputs(i == 60 ? "page_get_link page_put_link page_readlink page_symlink "
			      : "vfs_a ",
		      out);
	require(kp_close_memstream(out, &functions));
	check_guess(functions, "vfs 1 123;");
}

TEST(the_system_calls_on_files_are_vfs)
{
	check_guess("__x64_sys_chmod __x64_sys_fchown __se_sys_openat2 filp_close", "vfs 1 4;");
	check_guess("complete_walk terminate_walk try_to_unlazy legitimize_links", "vfs 1 4;");
}

TEST(the_code_of_a_kvm_guest_is_not_the_hypervisor)
{
	check_guess("kvm_send_ipi_mask kvm_arch_para_hints kvm_flush_tlb_multi kvm_wait", "");
	check_guess("kvm_vcpu_halt kvm_mmu_page_fault vmx_vcpu_run vcpu_load", "kvm 1 4;");
}

TEST(a_source_path_gives_its_subsystem)
{
	static const struct {
		const char *path, *name;
		enum kp_role role;
	} cases[] = {
		{ "fs/ext4/inode.c", "ext4", KP_ROLE_DRIVER },
		{ "fs/namei.c", "vfs", KP_ROLE_SERVICE },
		{ "mm/shmem.c", "tmpfs", KP_ROLE_DRIVER },
		{ "fs/pipe.c", "pipe", KP_ROLE_DRIVER },
		{ "net/ipv4/tcp_input.c", "tcp", KP_ROLE_DRIVER },
		{ "net/sctp/input.c", "sctp", KP_ROLE_DRIVER },
		{ "drivers/block/loop.c", "loop", KP_ROLE_DRIVER },
		{ "drivers/net/ethernet/intel/e1000/e1000_main.c", "e1000", KP_ROLE_DRIVER },
		{ "drivers/net/ethernet/mellanox/mlx5/core/en_rx.c", "mlx5", KP_ROLE_DRIVER },
		{ "kernel/locking/spinlock.c", "", KP_ROLE_HELPER },
		{ "lib/iomap.c", "", KP_ROLE_HELPER },
		{ "", "", KP_ROLE_HELPER },
	};
	struct kp_strings *pool = kp_strings_create();
	for (size_t i = 0; i < KP_COUNT(cases); i++) {
		struct kp_subsystem_range range = kp_subsystem_of_path(cases[i].path, pool);
		assert_string_equal(range.name, cases[i].name);
		assert_int_equal(range.role, cases[i].role);
	}
	kp_strings_destroy(pool);
}

RUN_TESTS(cmocka_unit_test(a_cluster_includes_the_functions_between_its_matches),
	  cmocka_unit_test(a_name_alone_proves_nothing),
	  cmocka_unit_test(the_table_outranks_the_names_in_sys),
	  cmocka_unit_test(a_name_from_another_directory_is_no_evidence),
	  cmocka_unit_test(the_system_calls_on_files_are_vfs),
	  cmocka_unit_test(the_code_of_a_kvm_guest_is_not_the_hypervisor),
	  cmocka_unit_test(a_source_path_gives_its_subsystem))
