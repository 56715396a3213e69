/* One function that is large enough for kprof to divide its gap. Constants in it end in the bytes
 * of int3, just before aligned addresses, as the padding before a function does. */
	.text
	.p2align 4
	.type divide, @function
divide:
	.rept 8192
	add %rdi, %rsi
	add %rsi, %rdi
	movabs $0xcccccccccccccccd, %rax
	.endr
	ret
	.size divide, . - divide

	/* Data that decodes as a call into one of the constants. */
	.p2align 4, 0xcc
	.byte 0xe8
	.long divide + 4000 * 16 + 10 - (. + 4)
	.section .note.GNU-stack, "", %progbits
