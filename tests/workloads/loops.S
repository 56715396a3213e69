/* loops: a loop that nearly always takes its short path, and a backward jump that is not a loop. */
	.intel_syntax noprefix
	.text
	.globl main
	.type main, @function
main:
	.cfi_startproc
	mov ecx, 1 << 26
head:
	imul rax, rax
	dec ecx
	test cx, cx
short_way:
	jnz head
	.rept 8
	inc rax
	.endr
	test ecx, ecx
long_way:
	jnz head
	js rare
#ifdef TANGLE
	.rept TANGLE
	jnz main
	.endr
#endif
1:	xor eax, eax
	ret
rare:
	neg ecx
	jmp 1b
	.cfi_endproc
	.size main, . - main

	.section .note.GNU-stack, "", @progbits
