/* x86-64 code that is hard to disassemble. Each function has a size for the test to check. */
#define FUNCTION(name) .type name, @function; name:
#define END(name) .size name, . - name
	.text
	.globl main
FUNCTION(main)
	push %rbx
	call vectors
	call after_data
	call dead_end
	pop %rbx
	jmp only_tail_called
END(main)

/* Capstone 4 decodes the first instruction as one byte too long, and cannot decode the next two. */
FUNCTION(vectors)
	vpcmpeqb (%rdi), %ymm16, %k0
	kmovd %k0, %eax
	vfmadd213pd {rz-sae}, %zmm1, %zmm2, %zmm3
	ret
END(vectors)
FUNCTION(never_called)
	lea (%rdi, %rsi), %eax
	ret
END(never_called)

FUNCTION(jumps_over_data)
	call vectors
	jmp 1f
	.byte 0x48, 0xb8, 0xe8
1:	ret
END(jumps_over_data)
	.byte 0x06, 0x07, 0x48, 0xb8
FUNCTION(after_data)
	call jumps_over_data
	ret
END(after_data)

FUNCTION(dead_end)
	push %rax
	call abort@PLT
END(dead_end)
FUNCTION(after_dead_end)
	mov %edi, %eax
	ret
END(after_dead_end)

FUNCTION(with_landing_pad)
	push %rbx
	call vectors
	pop %rbx
	ret
	mov %rax, %rbx
	mov %rbx, %rdi
	call abort@PLT
END(with_landing_pad)

FUNCTION(only_tail_called)
	xor %eax, %eax
	ret
END(only_tail_called)
	.section .note.GNU-stack, "", @progbits
