#include "capture/sched/proc_stack.h"

#include <linux/perf_event.h>

#include "base/containers/hash.h"
#include "base/file.h"
#include "capture/sys/perf_regs.h"

void kp_proc_stack_deinit(struct kp_proc_stack *reader)
{
	kp_idmap_destroy(KP_TAKE(reader->addresses));
	kp_vec_deinit(&reader->callchain);
	free(KP_TAKE(reader->stack));
}

bool kp_proc_is_blocked(pid_t tid)
{
	KP_AUTO_FREE char *status = kp_read_text("/proc/%d/status", tid);
	const char *state = status ? kp_labelled_value(status, "State:") : NULL;
	return state && !strchr("RZX", *state);
}

/* The address of "name+offset/size", or 0. The size tells static functions of one name apart. */
static uint64_t find_frame(const struct kp_kallsyms *symbols, char *frame)
{
	char *plus = strchr(frame, '+');
	if (!plus)
		return 0;
	*plus = '\0';
	char *slash;
	uint64_t offset = strtoull(plus + 1, &slash, 16);
	uint64_t size = *slash ? strtoull(slash + 1, NULL, 16) : 0;
	uint64_t found = 0;
	struct kp_kernel_symbols all = kp_kallsyms_in(symbols, (struct kp_range){ 0, UINT64_MAX });
	uint32_t head = kp_kernel_name_head(frame);
	KP_EACH(symbol, &all) {
		if (symbol->head == head && strcmp(symbol->name, frame) == 0 &&
		    (!found || kp_kallsyms_extent(symbols, symbol->address).code.end ==
				       symbol->address + size))
			found = symbol->address + offset;
	}
	return found;
}

static uint64_t hash_string(const char *text)
{
	uint64_t hash = 0;
	while (*text)
		hash = kp_hash_mix(hash, (uint8_t)*text++);
	return hash;
}

/* Each line is like "[<0>] ep_poll+0x2f1/0x4a0". */
bool kp_proc_stack_read_kernel(struct kp_proc_stack *reader, pid_t tid, struct kp_sample *sample)
{
	KP_AUTO_FREE char *text = reader->symbols ? kp_read_text("/proc/%d/stack", tid) : NULL;
	reader->addresses = reader->addresses ?: kp_idmap_create(sizeof(uint64_t));
	reader->callchain.count = 0;
	if (!reader->addresses || !kp_vec_push(&reader->callchain, PERF_CONTEXT_KERNEL))
		return false;
	for (char *rest = text, *line; text && (line = kp_next_line(&rest));) {
		kp_next_word(&line);
		char *frame = kp_next_word(&line);
		uint64_t *address = kp_idmap_insert(reader->addresses, hash_string(frame));
		if (!address)
			return false;
		*address = *address ?: find_frame(reader->symbols, frame);
		if (!kp_vec_push(&reader->callchain, *address))
			return false;
	}
	sample->callchain = reader->callchain.items;
	sample->callchain_length = reader->callchain.count;
	return true;
}

/* The file ends with the stack pointer and the program counter, which are 0 for a kernel thread. */
static bool read_registers(pid_t tid, uint64_t registers[2])
{
	KP_AUTO_FREE char *text = kp_read_text("/proc/%d/syscall", tid);
	size_t words = 0;
	for (char *rest = text, *word; text && *(word = kp_next_word(&rest)); words++) {
		registers[0] = registers[1];
		registers[1] = strtoull(word, NULL, 16);
	}
	return words > 2 && registers[0];
}

bool kp_proc_stack_read_user(struct kp_proc_stack *reader, pid_t tid, struct kp_sample *sample)
{
	if (!KP_SP_AND_PC || !read_registers(tid, reader->registers))
		return true;
	reader->stack = reader->stack ?: malloc(reader->stack_size);
	if (!reader->stack)
		return false;
	size_t got = kp_proc_copy(tid, reader->registers[0], reader->stack, reader->stack_size);
	if (got)
		sample->user = (struct kp_user_state){ .registers = reader->registers,
						       .register_mask = KP_SP_AND_PC,
						       .stack = reader->stack,
						       .stack_size = got };
	return true;
}
