/* x86-64 exported symbols without a size, each followed by a loop. Only the loop after `hops`
 * belongs to the preceding symbol. */
	.text
	.globl quits, falls, user
	.type quits, @function
	.type falls, @function
	.type user, @function
quits:	mov $231, %eax
	syscall
unlisted:
	dec %rcx
	jnz unlisted
	ret

falls:	mov $1, %ecx
shared:	dec %rcx
	jnz shared
	ret

	.globl hops
	.type hops, @function
hops:	.cfi_startproc
	jmp own
own:	dec %rdi
	jnz own
	ret
	.cfi_endproc

user:	lea shared(%rip), %rax
	ret
	.section .note.GNU-stack, "", @progbits
