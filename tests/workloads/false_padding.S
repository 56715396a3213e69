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
	.section .note.GNU-stack, "", %progbits
