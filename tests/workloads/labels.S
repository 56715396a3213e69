/* x86-64 assembly with untyped local labels, as NASM leaves them. Some are places in a function, and
 * some are functions. */
	.text
	.globl checksum, other
	.type checksum, @function
	.type other, @function
checksum:
	test %rsi, %rsi
	jz "..@7.end"
	jmp check
fold_loop:
	add (%rdi), %eax
check:
	dec %rsi
	jnz fold_loop
	jmp finish
"..@7.end":
	lea checksum.resume(%rip), %rax
	jmp *%rax
checksum.resume:
	call called
	lea pointed_to(%rip), %rdx
finish:
	test %eax, %eax
	jz shared
	ret
checksum.end:
called:
	inc %eax
pointed_to:
	inc %eax
pointed_loop:
	dec %eax
	jnz pointed_loop
shared:
	ret
never_used:
	dec %eax
	jnz never_used
	ret

	.type "worker@fast", @function
"worker@fast":
	ret
	.size "worker@fast", . - "worker@fast"
other:
	jmp shared
	.section .note.GNU-stack, "", @progbits
