# Calls that are noted once, and then made many times without Python. Part of _routines.pyx.

cdef extern from *:
    """
    #include <time.h>
    THNN_API void thnn_private_rehearse(bool on);
    THNN_API int thnn_private_take_method(void);
    #define REHEARSED (THNN_MEMORY_ERROR + 1)
    static double seconds_now(void) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return now.tv_sec + 1e-9 * now.tv_nsec;
    }
    """
    void thnn_private_rehearse(cbool on)
    int thnn_private_take_method() nogil
    double seconds_now() nogil
    int REHEARSED


cdef class Rehearsal:
    """Within this context, the thread's routines check and resize, but compute nothing.

    It gives a list, which gets each call as the routine's number and its arguments.
    """

    def __enter__(self):
        rehearsal().calls = []
        thnn_private_rehearse(True)
        return rehearsal().calls

    def __exit__(self, *_):
        thnn_private_rehearse(False)
        del rehearsal().calls


ctypedef struct Entry:
    const table.routine *routine
    Call call
    table.argument arguments[table.MAX_PARAMETERS]
    int slots[MAX_TENSORS]  # or -1 for a constant. In a slot, a tensor's data is an offset


cdef thnn_status replay(const Entry *entry, char **bases) noexcept nogil:
    cdef Entry moved = entry[0]
    cdef int i, count = 0
    for i in range(entry.routine.count):
        if not table.is_tensor(entry.routine.parameters[i].kind) or not entry.arguments[i].tensor:
            continue
        moved.arguments[i].tensor = &moved.call.tensors[count]
        if entry.slots[count] >= 0:
            moved.call.tensors[count].data = (
                bases[entry.slots[count]] + <size_t>entry.call.tensors[count].data
            )
        count += 1
    return entry.routine.call(moved.arguments)


@cython.final
cdef class Tape:
    """Rehearsed calls, to be made on other memory. Several threads may run it at once.

    `locate(array)` returns the slot that an argument is to lie in and its offset there in bytes, or
    None if it stays where it is. An error gets a note with its call's entry in `notes`.
    """

    cdef Entry *entries
    cdef Py_ssize_t count
    cdef double elements
    cdef list constants, notes

    def __init__(self, list calls, list notes, locate):
        self.count, self.constants, self.notes = len(calls), [], notes
        self.entries = <Entry *>PyMem_Malloc(self.count * sizeof(Entry) + 1)
        if not self.entries:
            raise MemoryError
        cdef Py_ssize_t at
        for at, (number, given) in enumerate(calls):
            self.enter(&self.entries[at], &table.routines[<int>number], given, locate)

    cdef enter(self, Entry *entry, const table.routine *routine, tuple given, locate):
        cdef Call *call = &entry.call
        entry.routine = routine
        call.routine, call.count, call.elements = routine.name, 0, 0
        cdef int i, at
        for i in range(routine.count):
            at = call.count
            convert(call, &routine.parameters[i], given[i], &entry.arguments[i])
            if call.count == at:
                continue
            if place := locate(given[i]):
                entry.slots[at], call.tensors[at].data = place[0], <void *><size_t>place[1]
            else:
                entry.slots[at] = -1
                self.constants.append(given[i])
        self.elements += call.elements

    def __dealloc__(self):
        PyMem_Free(self.entries)

    def run(self, list slots, cnp.ndarray log=None):
        """Make the calls on dense arrays, one for each slot, which must be large enough.

        `log` is dense float64, and gets each call's seconds and method of convolution as a row.
        """
        cdef bytearray pointers = bytearray(len(slots) * sizeof(char *))
        cdef char **bases = <char **><char *>pointers
        cdef Py_ssize_t i = 0
        for i in range(len(slots)):
            bases[i] = <char *>cnp.PyArray_DATA(slots[i])
        cdef double *row = NULL if log is None else <double *>cnp.PyArray_DATA(log)
        cdef thnn_status status = THNN_OK
        cdef Leave leave
        leave_python(&leave, self.elements, False)
        for i in range(self.count):
            if row:
                thnn_private_take_method()
                row[2 * i] = seconds_now()
            status = replay(&self.entries[i], bases)
            if row:
                row[2 * i], row[2 * i + 1] = seconds_now() - row[2 * i], thnn_private_take_method()
            if status != THNN_OK:
                break
        return_to_python(leave)
        try:
            check(status)
        except Exception as error:
            error.add_note(self.notes[i])
            raise


def address(cnp.ndarray array):
    """Return where an array's first element lies."""
    return <size_t>cnp.PyArray_DATA(array)
