#include "space/stack/generated_code.h"

#include "base/file.h"
#include "capture/sys/procfs.h"

bool kp_infer_generated_rules(struct kp_inference *inference, const struct kp_generated_code *code,
			      enum kp_finding *finding, struct kp_cfi_rules *rules)
{
	KP_AUTO_CLOSE int fd = kp_proc_open_memory(code->tid);
	/* The memory is read like a file with one segment, whose offsets are its addresses. */
	struct kp_segment segment = { .type = PT_LOAD,
				      .flags = PF_X,
				      .address = code->mapping.start,
				      .offset = code->mapping.start,
				      .size = code->mapping.end - code->mapping.start };
	struct kp_elf memory = { .fd = fd, .segments = { &segment, 1, 1 } };
	struct kp_code_reader *reader = &inference->search.reader;
	reader->elf = &memory;
	reader->decode = code->point.abi->decode;
	bool readable = kp_code_read(reader, code->point.address).left;
	if (readable)
		*finding = kp_infer_rules(inference, &code->point, KP_BY_EPILOGUE, rules);
	kp_code_forget(reader);
	return readable;
}
