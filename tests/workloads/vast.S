/* A gap that kprof divides into pieces: 17 MiB of int3, then small functions padded as lld does. */
	.text
	.p2align 4
	.fill 17 << 18, 4, 0xcccccccc
	.rept 4096
	xor %eax, %eax
	ret
	.p2align 4, 0xcc
	.endr
	.section .note.GNU-stack, "", %progbits
