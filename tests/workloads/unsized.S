/* A library for `loader`: an exported symbol without a size, then a hot loop without a label. With
 * ONE_RECORD, a single FDE covers both. */
	.text
	.globl innocent, run
	.type innocent, %function
	.type run, %function
innocent:
#ifdef ONE_RECORD
	.cfi_startproc
#endif
#if defined(__x86_64__)
	lea 1(%rdi), %eax
	ret
1:	dec %rax
	jnz 1b
	ret
#ifdef ONE_RECORD
	.cfi_endproc
#endif
run:	mov $1000000000, %eax
	jmp 1b
#else
	add w0, w0, 1
	ret
1:	subs x9, x9, 1
	b.ne 1b
	ret
#ifdef ONE_RECORD
	.cfi_endproc
#endif
run:	mov x9, 0x40000000
	b 1b
#endif
	.section .note.GNU-stack, "", %progbits
