/* overhead.c - measure what a probe adds to each call, by probing kprof itself. */
#include "base/clock.h"
#include "base/file.h"
#include "base/macros.h"
#include "capture/sys/procfs.h"
#include "capture/uprobe/uprobes.h"

enum {
	CALLS = 15
};

/* Empty functions: the kernel emulates the first instruction of one, and single-steps the other. */
void kp_uprobe_overhead_emulated(void);
void kp_uprobe_overhead_stepped(void);

#if defined(__x86_64__)
__asm__(".pushsection .text\n"
	"kp_uprobe_overhead_emulated: push %rbx; pop %rbx; ret\n"
	"kp_uprobe_overhead_stepped: xor %eax, %eax; ret\n"
	".popsection");
#elif defined(__aarch64__)
__asm__(".pushsection .text\n"
	".balign 4\n"
	"kp_uprobe_overhead_emulated: b 1f; 1: ret\n"
	"kp_uprobe_overhead_stepped: mov x0, xzr; ret\n"
	".popsection");
#endif

static bool find_own_offset(uintptr_t address, uint64_t *offset)
{
	KP_AUTO(kp_proc_maps_deinit) struct kp_proc_maps maps;
	bool readable = kp_proc_maps_init(&maps, getpid(), getpid());
	for (struct kp_mmap_event map; readable && kp_proc_maps_next(&maps, &map);) {
		*offset = address - map.start + map.offset;
		if (address >= map.start && address < map.end)
			return true;
	}
	return false;
}

static int by_value(const void *a, const void *b)
{
	return KP_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t median_time(void (*function)(void))
{
	uint64_t times[CALLS];
	for (size_t i = 0; i < CALLS; i++) {
		uint64_t start = kp_now();
		function();
		times[i] = kp_now() - start;
	}
	qsort(times, CALLS, sizeof *times, by_value);
	return times[CALLS / 2];
}

struct kp_uprobe_overhead kp_uprobes_measure(struct kp_uprobes *uprobes, uint32_t event)
{
	struct kp_uprobe probes[] = { { .tag.event = event }, { .tag.event = event } };
	kp_uprobe_list list = { probes, KP_COUNT(probes), 0 };
	KP_AUTO(kp_links_close_async) kp_links links = { 0 };
	KP_AUTO_CLOSE int self = kp_open_regular("/proc/self/exe");
	if (self < 0 ||
	    !find_own_offset((uintptr_t)kp_uprobe_overhead_emulated, &probes[0].offset) ||
	    !find_own_offset((uintptr_t)kp_uprobe_overhead_stepped, &probes[1].offset) ||
	    !kp_uprobes_attach(uprobes, getpid(), getpid(), self, &list, &links) ||
	    probes[0].errnum || probes[1].errnum)
		return (struct kp_uprobe_overhead){ 0 };
	return (struct kp_uprobe_overhead){ median_time(kp_uprobe_overhead_emulated),
					    median_time(kp_uprobe_overhead_stepped) };
}
