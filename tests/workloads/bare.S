/* Functions without true FDEs, for stacks.c. All but bare_leaf and bare_jumping take a function to call, and its
 * argument. */
#define FUNCTION(name) .globl name; .type name, %function; .p2align 4; name:
#define END(name) .size name, . - name; .globl name##_end; name##_end:

/* With -DOPAQUE_SECTION=.eh_frame or .debug_frame, bare_opaque has an FDE there. */
#ifdef OPAQUE_SECTION
	.cfi_sections OPAQUE_SECTION
#define CFI(...) __VA_ARGS__
#else
#define CFI(...)
#endif

	.text
#ifdef __x86_64__
#define CALL_FIRST mov %rdi, %rax; mov %rsi, %rdi; call *%rax

FUNCTION(bare_framed)
	push %rbp
	mov %rsp, %rbp
	CALL_FIRST
	pop %rbp
	ret
END(bare_framed)

FUNCTION(bare_leaf)
1:	dec %rdi
	jnz 1b
	ret
END(bare_leaf)

/* Does not change the frame pointer, which still points to an outer function's frame record. */
FUNCTION(bare_frameless)
	push %rbx
	CALL_FIRST
	pop %rbx
	ret
END(bare_frameless)

/* Moves its return address, and leaves a function pointer where its FDE says that the address is. */
FUNCTION(bare_shuffling)
	.cfi_startproc
	pop %rcx
	push %rdi
	push %rcx
	push %rdi
	CALL_FIRST
	pop %rax
	pop %rcx
	pop %rax
	push %rcx
	ret
	.cfi_endproc
END(bare_shuffling)

/* Keeps its return address in a register, and returns by a jump. */
FUNCTION(bare_jumping)
	pop %r11
1:	dec %rdi
	jnz 1b
	jmp *%r11
END(bare_jumping)

/* The size of its frame is not in its instructions. */
FUNCTION(bare_opaque)
	CFI(.cfi_startproc)
	push %rbx
	CFI(.cfi_def_cfa_offset 16; .cfi_offset 3, -16)
	mov %rdi, %rbx
	and $0x30, %rbx
	or $0x40, %rbx
	sub %rbx, %rsp
	CFI(.cfi_escape 0x0f, 5, 0x77, 16, 0x73, 0, 0x22) /* the CFA is rsp + 16 + rbx */
	CALL_FIRST
	add %rbx, %rsp
	CFI(.cfi_def_cfa 7, 16)
	pop %rbx
	CFI(.cfi_def_cfa_offset 8)
	ret
	CFI(.cfi_endproc)
END(bare_opaque)
#else
#define CALL_FIRST mov x2, x0; mov x0, x1; blr x2

FUNCTION(bare_framed)
	stp x29, x30, [sp, #-48]!
	mov x29, sp
	CALL_FIRST
	ldp x29, x30, [sp], #48
	ret
END(bare_framed)

FUNCTION(bare_leaf)
1:	subs x0, x0, #1
	b.ne 1b
	ret
END(bare_leaf)

FUNCTION(bare_frameless)
	str x30, [sp, #-16]!
	CALL_FIRST
	ldr x30, [sp], #16
	ret
END(bare_frameless)

FUNCTION(bare_shuffling)
	.cfi_startproc
	str x19, [sp, #-16]!
	mov x19, x30
	CALL_FIRST
	mov x30, x19
	ldr x19, [sp], #16
	ret
	.cfi_endproc
END(bare_shuffling)

FUNCTION(bare_jumping)
	mov x9, x30
	mov x30, #0
1:	subs x0, x0, #1
	b.ne 1b
	br x9
END(bare_jumping)

FUNCTION(bare_opaque)
	CFI(.cfi_startproc)
	stp x19, x30, [sp, #-16]!
	CFI(.cfi_def_cfa_offset 16; .cfi_offset 19, -16; .cfi_offset 30, -8)
	and x19, x0, #0x30
	orr x19, x19, #0x40
	sub sp, sp, x19
	CFI(.cfi_escape 0x0f, 5, 0x8f, 16, 0x83, 0, 0x22) /* the CFA is sp + 16 + x19 */
	CALL_FIRST
	add sp, sp, x19
	CFI(.cfi_def_cfa 31, 16)
	ldp x19, x30, [sp], #16
	CFI(.cfi_def_cfa_offset 0; .cfi_restore 19; .cfi_restore 30)
	ret
	CFI(.cfi_endproc)
END(bare_opaque)
#endif

	.section .note.GNU-stack, "", %progbits
