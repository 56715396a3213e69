#include "unit.h"

#include "base/file.h"
#include "report/query/syscalls.h"

/* `chain` lists kernel functions, innermost first. */
static void check(const char *chain, const char *expected)
{
	struct kp_error err;
	KP_AUTO(kp_profile_deinit) struct kp_profile profile;
	require(kp_profile_init(&profile, &err) == 0);
	kp_catalog_add_module(&profile.catalog, KP_MODULE_KERNEL, "[kernel]", "");
	KP_AUTO_FREE char *words = strdup(chain);
	for (char *rest = words, *name; *(name = kp_next_word(&rest));) {
		uint32_t index = (uint32_t)profile.sites.count;
		require(kp_vec_push(&profile.functions, (struct kp_function){ .name = name }) &&
			kp_vec_push(&profile.sites, (struct kp_site){ .function = index }) &&
			kp_vec_push(&profile.frames, (struct kp_frame){ index, index + 1 }));
	}
	kp_vec_last(&profile.frames)->caller = KP_NONE;
	struct kp_bin bin = { .key = { .callers = profile.frames.items->caller,
				       .context = KP_CONTEXT_KERNEL } };
	assert_string_equal(kp_bin_syscall(&profile, &bin) ?: "", expected);
}

#define X86 " do_syscall_64 entry_SYSCALL_64_after_hwframe"

TEST(a_call_is_named_after_its_wrapper)
{
	check("vfs_statx __do_sys_newstat __x64_sys_newstat x64_sys_call" X86, "stat");
	check("ksys_read __x64_sys_splice" X86, "splice");
	check("ksys_read __arm64_sys_read invoke_syscall el0_svc_common.constprop.0 el0_svc",
	      "read");
}

TEST(a_wrapper_that_jumps_away_leaves_only_its_body)
{
	check("vfs_read ksys_read" X86, "read");
	check("do_mmap ksys_mmap_pgoff" X86, "mmap");
	check("ksys_semctl.constprop.0" X86, "semctl");
	check("vfs_writev do_writev" X86, "writev");
	check("do_faccessat" X86, "access/faccessat");
}

TEST(a_fault_in_a_call_belongs_to_the_call)
{
	check("handle_mm_fault do_user_addr_fault asm_exc_page_fault", "[fault]");
	check("do_user_addr_fault asm_exc_page_fault copy_to_user ksys_read" X86, "read");
}

TEST(other_kernel_code_is_in_no_call)
{
	check("do_syscall_64 entry_SYSCALL_64_after_hwframe", "");
	check("schedule syscall_exit_to_user_mode" X86, "");
	check("__sys_sendmsg_sock io_sendmsg io_sq_thread ret_from_fork", "");
}

RUN_TESTS(cmocka_unit_test(a_call_is_named_after_its_wrapper),
	  cmocka_unit_test(a_wrapper_that_jumps_away_leaves_only_its_body),
	  cmocka_unit_test(a_fault_in_a_call_belongs_to_the_call),
	  cmocka_unit_test(other_kernel_code_is_in_no_call))
