/* An x86-64 library for `loader`. Its dispatcher reaches a hidden routine by a conditional jump or,
 * with TAIL, by a tail call. */
	.text
	.globl run
	.type run, @function
run:
	mov $600000000, %edi
	test %rdi, %rdi
#ifdef TAIL
	jz 1f
	jmp routine
#else
	jnz routine
#endif
1:	ret
	.size run, . - run

	.p2align 4
	.type routine, @function
routine:
	.cfi_startproc
1:	dec %rdi
	jnz 1b
	ret
	.cfi_endproc
	.size routine, . - routine
	.section .note.GNU-stack, "", @progbits
