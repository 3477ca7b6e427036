/* A library so small that the address which the loader fills in lies in its first page. */
#ifdef IN_CODE
__asm__(".text\n.balign 8\n.quad call_back");
#endif

void call_back(void (*function)(void))
{
    function();
}

void *own_address = &own_address;
