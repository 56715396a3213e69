/* xrefs.c - the index of xrefs, on synthetic code whose every xref is known. */
#include "unit.h"

#include <elf.h>
#include <sched.h>

#include "code/finder/xrefs.h"

enum {
	START = 0x400000,
	SIZE = 20 << 20, /* enough for two threads */
	STRIDE = 509,    /* a prime, so that xrefs straddle every boundary of the scan */
	X86_NOP = 0x90,
};

static const uint32_t arm64_nop = 0xd503201f;

struct program {
	uint8_t *code;
	struct kp_image image;
	struct kp_disassembler *disassembler;
	kp_xrefs written;
};

static void program_init(struct program *program, uint16_t machine)
{
	*program = (struct program){ malloc(SIZE), .image.machine = machine };
	require(program->code);
	uint32_t nops = machine == EM_X86_64 ? X86_NOP * 0x01010101U : arm64_nop;
	for (size_t at = 0; at < SIZE; at += sizeof nops)
		memcpy(program->code + at, &nops, sizeof nops);
	struct kp_range range = { START, START + SIZE };
	require(kp_vec_push(&program->image.code, range));
	require(kp_vec_push(&program->image.spans, (struct kp_span){ range, program->code }));
	program->disassembler = kp_disassembler_create(&program->image);
	require(program->disassembler);
}

static void program_deinit(struct program *program)
{
	kp_disassembler_destroy(program->disassembler);
	kp_image_deinit(&program->image);
	kp_vec_deinit(&program->written);
	free(program->code);
}

/* The source of the xref is the displacement, as in a scan. */
static void write_x86(struct program *program, struct kp_xref xref)
{
	static const char *const opcodes[] = { [KP_XREF_CALL] = "\xe8",
					       [KP_XREF_JUMP] = "\xe9",
					       [KP_XREF_BRANCH] = "\x0f\x85",
					       [KP_XREF_ADDRESS] = "\x48\x8d\x3d" };
	uint8_t *operand = program->code + (xref.source - START);
	for (size_t length = strlen(opcodes[xref.kind]), i = 0; i < length; i++)
		*(operand - length + i) = (uint8_t)opcodes[xref.kind][i];
	uint32_t displacement = (uint32_t)(xref.target - kp_xref_next(&xref));
	memcpy(operand, &displacement, sizeof displacement);
	require(kp_vec_push(&program->written, xref));
}

/* A branch or an adr reaches only 1 MiB. */
static void write_arm64(struct program *program, struct kp_xref xref)
{
	uint32_t words = (uint32_t)((xref.target - xref.source) >> 2);
	const uint32_t instructions[] = { [KP_XREF_CALL] = 0x94000000 | (words & 0x3ffffff),
					  [KP_XREF_JUMP] = 0x14000000 | (words & 0x3ffffff),
					  [KP_XREF_BRANCH] = 0x54000001 | (words & 0x7ffff) << 5,
					  [KP_XREF_ADDRESS] = 0x10000000 | (words & 0x7ffff) << 5 };
	memcpy(program->code + (xref.source - START), &instructions[xref.kind], sizeof words);
	require(kp_vec_push(&program->written, xref));
}

/* The distances lie on both sides of the limit for a short jump, which the index omits. */
static void write_all_kinds(struct program *program)
{
	static const int64_t distances[] = { 16, -4092, 4096, -4096, 4100, 70000, -1000000 };
	bool is_x86 = program->image.machine == EM_X86_64;
	for (uint64_t i = 1; i < SIZE / STRIDE; i++) {
		struct kp_xref xref = { .source = (START + i * STRIDE) & (is_x86 ? ~0UL : ~3UL),
					.kind = i % KP_XREF_POINTER };
		xref.target = xref.source + (uint64_t)distances[i % KP_COUNT(distances)];
		if (xref.kind == KP_XREF_CALL && i % 3 == 0)
			xref.target = START + (SIZE - (xref.source - START));
		if (kp_range_has(*program->image.code.items, xref.target))
			(is_x86 ? write_x86 : write_arm64)(program, xref);
	}
	kp_xrefs_sort(&program->written);
}

static void assert_same(kp_xrefs found, kp_xrefs expected)
{
	require(found.count == expected.count);
	for (size_t i = 0; i < found.count; i++) {
		assert_int_equal(found.items[i].target, expected.items[i].target);
		assert_int_equal(found.items[i].source, expected.items[i].source);
		assert_int_equal(found.items[i].kind, expected.items[i].kind);
	}
}

/* Asks for the whole code, in ranges that are not aligned. */
static void check_every_range(struct program *program)
{
	const uint64_t range_size = 30011;
	struct kp_xref_index *index = kp_xref_index_create(&program->image, program->disassembler);
	KP_AUTO_VEC kp_xrefs found = { 0 };
	require(index);
	for (uint64_t start = START; start < START + SIZE; start += range_size) {
		struct kp_range range = { start, start + range_size };
		require(kp_xref_index_find(index, range, &found));
		size_t real = 0;
		KP_EACH(xref, &found) {
			if (kp_xref_is_real(program->disassembler, xref))
				found.items[real++] = *xref;
		}
		found.count = real;
		assert_same(found, kp_xrefs_into(&program->written, range));
	}
	kp_xref_index_destroy(index);
}

TEST(every_xref_is_found_once)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64 };
	for (size_t i = 0; i < KP_COUNT(machines); i++) {
		KP_AUTO(program_deinit) struct program program;
		program_init(&program, machines[i]);
		write_all_kinds(&program);
		check_every_range(&program);
	}
}

static void check_first_calls(struct program *program)
{
	struct kp_xref_index *index = kp_xref_index_create(&program->image, program->disassembler);
	KP_AUTO_VEC kp_xrefs found = { 0 };
	require(index);
	require(kp_xref_index_find_calls(index, (struct kp_range){ START, START + 1 }, &found));
	assert_same(found, (kp_xrefs){ program->written.items, KP_MAX_XREFS_PER_TARGET, 0 });
	kp_xref_index_destroy(index);
}

TEST(a_popular_target_has_the_same_callers_on_any_number_of_cpus)
{
	KP_AUTO(program_deinit) struct program program;
	program_init(&program, EM_X86_64);
	for (uint64_t source = START + STRIDE; source < START + SIZE - STRIDE; source += 30011)
		write_x86(&program, (struct kp_xref){ START, source, KP_XREF_CALL });
	check_first_calls(&program);

	cpu_set_t all;
	cpu_set_t one = { 0 };
	CPU_SET((size_t)sched_getcpu(), &one);
	require(sched_getaffinity(0, sizeof all, &all) == 0);
	require(sched_setaffinity(0, sizeof one, &one) == 0);
	check_first_calls(&program);
	require(sched_setaffinity(0, sizeof all, &all) == 0);
}

TEST(a_call_inside_a_constant_is_not_real)
{
	KP_AUTO(program_deinit) struct program program;
	program_init(&program, EM_X86_64);
	static const uint8_t load_constant[] = { 0x48, 0xb8, 0xe8, 0x00, 0x01, 0, 0, 0, 0, 0 };
	memcpy(program.code + 0x100, load_constant, sizeof load_constant);
	KP_AUTO_VEC kp_xrefs found = { 0 };
	struct kp_scan scan = { { START, START + 0x1000 }, { START, START + SIZE }, 0 };
	require(kp_disassembler_scan(program.disassembler, &scan, &found));
	require(found.count == 1);
	assert_false(kp_xref_is_real(program.disassembler, found.items));
}

RUN_TESTS(cmocka_unit_test(every_xref_is_found_once),
	  cmocka_unit_test(a_popular_target_has_the_same_callers_on_any_number_of_cpus),
	  cmocka_unit_test(a_call_inside_a_constant_is_not_real))
