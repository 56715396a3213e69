/* The unwinder's decoders and its inferred rules, against the FDEs of real compiled code. */
#include "unit.h"

#include <dlfcn.h>

#include "code/unwind/frame_rules.h"

struct tally {
	size_t functions, decoded_to_the_end;
	size_t calls, agreeing;
};

/* A frame pointer points to the slot in which its old value is saved. */
static bool is_same_cfa(const struct kp_abi *abi, const struct kp_cfi_rules *fde,
			struct kp_cfi_rule cfa)
{
	return cfa.kind == KP_RULE_REGISTER &&
	       ((cfa.source == abi->sp && cfa.offset == fde->cfa.offset) ||
		(cfa.source == abi->fp && cfa.offset == -fde->of[abi->fp].offset));
}

/* True if some method finds the FDE's CFA, which is an offset from the stack pointer. */
static bool is_inferred(struct kp_inference *inference, const struct kp_fde_table *table,
			struct kp_rules_query query, const struct kp_cfi_rules *fde)
{
	for (query.method = KP_BY_EPILOGUE; query.method <= KP_BY_NO_FRAME; query.method++) {
		struct kp_frame_info info;
		struct kp_cfi_rules rules;
		if (kp_has_rules(kp_find_frame_rules(inference, table, query, &info, &rules)) &&
		    is_same_cfa(kp_fde_table_abi(table), fde, rules.cfa))
			return true;
	}
	return false;
}

static void check_function(struct kp_inference *inference, const struct kp_fde_table *table,
			   struct kp_range code, struct tally *tally)
{
	uint64_t address = code.start;
	while (address < code.end) {
		struct kp_operation operation = kp_code_decode(&inference->search.reader, address);
		struct kp_rules_query query = { .returning = true };
		struct kp_cfi_rules rules;
		address += operation.size;
		if (operation.flow != KP_FLOW_CALL ||
		    !kp_fde_table_rules(table, address - 1, &rules) ||
		    rules.cfa.source != kp_fde_table_abi(table)->sp ||
		    !kp_elf_offset_of(kp_fde_table_elf(table), address, &query.offset))
			continue;
		tally->calls++;
		tally->agreeing += is_inferred(inference, table, query, &rules);
	}
	tally->functions++;
	tally->decoded_to_the_end += address == code.end;
}

static void check_library(const char *path)
{
	static struct kp_inference inference;
	struct kp_error err;
	KP_AUTO_ELF struct kp_elf *elf = kp_elf_open(path, &err);
	struct kp_fde_table *table = elf ? kp_fde_table_create(elf) : NULL;
	require(table);
	kp_inference_use(&inference, table);

	struct tally tally = { 0 };
	for (struct kp_range code = kp_fde_table_floor(table, UINT64_MAX); code.start;
	     code = kp_fde_table_floor(table, code.start - 1))
		check_function(&inference, table, code, &tally);
	assert_true(tally.functions > 1000 && tally.calls > 5000);
	assert_in_range(tally.decoded_to_the_end, tally.functions * 998 / 1000, tally.functions);
	/* The rest are mostly calls that never return, in the cold parts of functions. */
	assert_in_range(tally.agreeing, tally.calls * 95 / 100, tally.calls);
	kp_code_forget(&inference.search.reader);
	kp_inference_deinit(&inference);
	memset(&inference, 0, sizeof inference);
	kp_fde_table_destroy(table);
}

TEST(in_this_machines_c_library)
{
	Dl_info libc;
	require(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc));
	check_library(libc.dli_fname);
}

TEST(in_the_c_libraries_of_other_processors)
{
	static const char *const paths[] = { "/usr/lib32/libc.so.6",
					     "/usr/aarch64-linux-gnu/lib/libc.so.6" };
	for (size_t i = 0; i < KP_COUNT(paths); i++) {
		if (access(paths[i], R_OK)) {
			print_message("%s is not installed\n", paths[i]);
			skip();
		}
		check_library(paths[i]);
	}
}

RUN_TESTS(cmocka_unit_test(in_this_machines_c_library),
	  cmocka_unit_test(in_the_c_libraries_of_other_processors))
