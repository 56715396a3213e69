/* Functions without FDEs, for stacks.c. bare_framed and bare_frameless take a function to call, and
 * its argument. */
#define FUNCTION(name) .globl name; .type name, %function; .p2align 4; name:
#define END(name) .size name, . - name

	.text
#ifdef __x86_64__
FUNCTION(bare_framed)
	push %rbp
	mov %rsp, %rbp
	mov %rdi, %rax
	mov %rsi, %rdi
	call *%rax
	pop %rbp
	ret
END(bare_framed)
	.globl bare_framed_end
bare_framed_end:

FUNCTION(bare_leaf)
1:	dec %rdi
	jnz 1b
	ret
END(bare_leaf)

	/* This FDE separates the functions, so the prologue above cannot be mistaken for the
	 * prologue of bare_frameless. */
	.cfi_startproc
	ret
	.cfi_endproc

/* Does not change the frame pointer, which still points to an outer function's frame record. */
FUNCTION(bare_frameless)
	push %rbx
	mov %rdi, %rax
	mov %rsi, %rdi
	call *%rax
	pop %rbx
	ret
END(bare_frameless)
#else
FUNCTION(bare_framed)
	stp x29, x30, [sp, #-48]!
	mov x29, sp
	mov x2, x0
	mov x0, x1
	blr x2
	ldp x29, x30, [sp], #48
	ret
END(bare_framed)
	.globl bare_framed_end
bare_framed_end:

FUNCTION(bare_leaf)
1:	subs x0, x0, #1
	b.ne 1b
	ret
END(bare_leaf)

	.cfi_startproc
	ret
	.cfi_endproc

FUNCTION(bare_frameless)
	str x30, [sp, #-16]!
	mov x2, x0
	mov x0, x1
	blr x2
	ldr x30, [sp], #16
	ret
END(bare_frameless)
#endif

	.section .note.GNU-stack, "", %progbits
