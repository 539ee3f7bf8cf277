# cython: auto_pickle=False
"""The routines as Python functions, all served by `invoke` from the generated table.

The C library makes every check that it can. Here are only those that need Python to see.
"""

import _signal  # the module signal takes a microsecond to name a handler
import operator
import sys
import threading

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.float cimport PyFloat_AsDouble
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.pystate cimport PyThreadState
from cpython.ref cimport PyObject
from cpython.unicode cimport PyUnicode_AsUTF8
from libc.stdint cimport int64_t
from libc.string cimport memset, strcmp

from thnn.backend._library cimport (
    THNN_FLOAT32,
    THNN_FLOAT64,
    THNN_INT64,
    THNN_MAX_RANK,
    THNN_OK,
    cbool,
    thnn_generator,
    thnn_per_axis,
    thnn_status,
    thnn_tensor,
)
from thnn.backend cimport _table as table
from thnn.backend._runtime cimport Generator, check
from thnn.dynamic cimport Tensor, rehearsal, view_of

cnp.import_array()


cdef extern from "Python.h":
    PyThreadState *PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState *)
    int PyModule_AddFunctions(object module, void *functions) except -1


cdef extern from *:
    """
    THNN_API void thnn_private_watch(bool on);
    """
    void thnn_private_watch(cbool on)


cdef enum:
    MAX_TENSORS = 12
    # Handing the GIL over takes longer than a call on this many elements in all.
    FEW_ELEMENTS = 2048
    # From here on, the system calls that watch for Ctrl-C cost under a hundredth of a call.
    MANY_ELEMENTS = 1 << 19


ctypedef struct Call:
    const char *routine
    int count
    double elements
    bint needs_gil
    thnn_tensor tensors[MAX_TENSORS]


cdef refusal(kind, Call *call, const char *name, str problem):
    return kind(f"{call.routine.decode()}: {name.decode()} {problem}")


cdef wrong_kind(Call *call, const char *name, value, str expected):
    return refusal(TypeError, call, name, f"is {type(value).__name__}, expected {expected}")


cdef bint describe_layout(thnn_tensor *view, cnp.ndarray array) noexcept:
    """Fill in the data, sizes and strides, and tell whether the strides are whole elements."""
    cdef int axis, shift = 2 if view.dtype == THNN_FLOAT32 else 3
    cdef int64_t size, stride, odd_bytes = 0
    view.data = cnp.PyArray_DATA(array)
    view.rank = cnp.PyArray_NDIM(array)
    for axis in range(min(view.rank, THNN_MAX_RANK)):
        size, stride = cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis)
        view.size[axis] = size
        view.stride[axis] = stride >> shift
        if size > 1:
            odd_bytes |= stride & ((1 << shift) - 1)
    return odd_bytes == 0


cdef cnp.ndarray foreign_array(Call *call, value, const char *name):
    try:
        array = view_of(value)
    except (BufferError, RuntimeError, ValueError) as error:
        raise refusal(TypeError, call, name, f"cannot be viewed as an array: {error}") from error
    if array is None:
        raise wrong_kind(call, name, value, "an array or a Tensor")
    return array


cdef bind_tensor(Call *call, value, const char *name, thnn_tensor **bound):
    """Point `bound` at a view of `value`, and return what keeps its memory alive."""
    if value is None:
        bound[0] = NULL
        return None
    cdef cnp.ndarray array
    if cnp.PyArray_CheckExact(value):
        array = <cnp.ndarray>value
    else:
        array = foreign_array(call, value, name)

    cdef thnn_tensor *view = &call.tensors[call.count]
    cdef int kind = cnp.PyArray_TYPE(array) if cnp.PyArray_ISNOTSWAPPED(array) else cnp.NPY_VOID
    if kind == cnp.NPY_FLOAT32:
        view.dtype = THNN_FLOAT32
    elif kind == cnp.NPY_FLOAT64:
        view.dtype = THNN_FLOAT64
    elif cnp.PyTypeNum_ISSIGNED(kind) and cnp.PyArray_ITEMSIZE(array) == 8:
        view.dtype = THNN_INT64
    else:
        expected = "float32, float64 or, for indices, int64, in native byte order"
        raise refusal(TypeError, call, name, f"is {array.dtype}, expected {expected}")
    if not describe_layout(view, array):
        raise refusal(ValueError, call, name, "is not aligned to its element size")
    view.read_only = not cnp.PyArray_ISWRITEABLE(array)
    view.resize = NULL
    view.owner = NULL

    cdef double elements = 1
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(array)):
        elements *= cnp.PyArray_DIM(array, axis)
    call.elements += elements
    call.count += 1
    bound[0] = view
    return array


@cython.final
@cython.freelist(8)
cdef class Lease:
    """Keeps an output Tensor's memory for one call, even if another thread resizes it."""

    cdef Tensor tensor
    cdef object before, after


cdef cbool resize_tensor(thnn_tensor *view, int rank, const int64_t *size) noexcept with gil:
    cdef Lease lease = <Lease>view.owner
    cdef cnp.ndarray array
    try:
        array = lease.tensor.resize_to(tuple([size[axis] for axis in range(rank)]))
    except MemoryError:
        return False
    lease.after = array
    return array.dtype == lease.before.dtype and describe_layout(view, array)


cdef bind_output(Call *call, value, const char *name, thnn_tensor **bound):
    """Like bind_tensor, but lets the routine resize a Tensor."""
    array = bind_tensor(call, value, name, bound)
    if not isinstance(value, Tensor):
        return array
    cdef Lease lease = Lease.__new__(Lease)
    lease.tensor, lease.before = value, array
    bound[0].resize = resize_tensor
    cdef Tensor earlier
    cdef int other
    for other in range(call.count - 1):
        if not call.tensors[other].owner:
            continue
        earlier = (<Lease>call.tensors[other].owner).tensor
        if earlier is value:
            raise refusal(ValueError, call, name, "is the same Tensor as another output")
        if earlier.storage is not None and earlier.storage is lease.tensor.storage:
            # Growing one would move the storage from under the other.
            bound[0].resize = call.tensors[other].resize = NULL
    bound[0].owner = <void *>lease
    return lease


cdef int64_t as_integer(Call *call, value, const char *name) except? -1:
    cdef int overflow = 0
    if type(value) is not int:
        try:
            value = operator.index(value)
        except TypeError:
            raise wrong_kind(call, name, value, "an integer") from None
    cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow)
    if overflow:
        raise refusal(ValueError, call, name, "does not fit in 64 bits")
    return number


cdef double as_number(Call *call, value, const char *name) except? -1:
    if type(value) is float:
        return value
    try:
        return PyFloat_AsDouble(value)
    except TypeError:
        raise wrong_kind(call, name, value, "a number") from None
    except OverflowError:
        raise refusal(ValueError, call, name, "does not fit in a float64") from None


cdef bint as_flag(Call *call, value, const char *name) except -1:
    if type(value) is not bool and not isinstance(value, (int, np.integer, np.bool_)):
        raise wrong_kind(call, name, value, "True or False")
    return value


cdef inline thnn_per_axis as_per_axis(Call *call, value, const char *name) except *:
    cdef thnn_per_axis setting
    cdef tuple values = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    if not 1 <= len(values) <= 3:
        raise refusal(ValueError, call, name, f"has {len(values)} values, expected 1 to 3")
    setting.count = len(values)
    for axis in range(setting.count):
        setting.value[axis] = as_integer(call, values[axis], name)
    return setting


cdef thnn_generator *as_generator(Call *call, value, const char *name) except? NULL:
    if value is None:
        return NULL
    if not isinstance(value, Generator):
        raise wrong_kind(call, name, value, "a thnn.Generator")
    call.needs_gil = True  # the GIL is the generator's lock
    return &(<Generator>value).state


cdef convert(Call *call, const table.parameter *parameter, value, table.argument *argument):
    """Fill in the C argument for `value`, and return what must outlive the call."""
    cdef const char *name = parameter.keyword
    if parameter.kind == table.KIND_OUT:
        return bind_output(call, value, name, &argument.tensor)
    if table.is_tensor(parameter.kind):
        return bind_tensor(call, value, name, &argument.tensor)
    if parameter.kind == table.KIND_INTEGER:
        argument.integer = as_integer(call, value, name)
    elif parameter.kind == table.KIND_NUMBER:
        argument.number = as_number(call, value, name)
    elif parameter.kind == table.KIND_FLAG:
        argument.flag = as_flag(call, value, name)
    elif parameter.kind == table.KIND_PER_AXIS:
        argument.per_axis = as_per_axis(call, value, name)
    elif parameter.kind == table.KIND_GENERATOR:
        argument.generator = as_generator(call, value, name)
    else:
        argument.tensor = NULL
    return value


cdef int put_in_order(
    const table.routine *routine, PyObject **given, Py_ssize_t count, names, PyObject **ordered
) except -1:
    """Place `count` positional arguments, and those after them by their `names`."""
    cdef int i, place
    if count > routine.count:
        raise TypeError(f"{routine.name.decode()}: got {count} arguments, expected {routine.count}")
    memset(ordered, 0, routine.count * sizeof(PyObject *))
    for i in range(count):
        ordered[i] = given[i]
    for i, name in enumerate(names):
        for place in range(count, routine.count):
            if strcmp(PyUnicode_AsUTF8(name), routine.parameters[place].keyword) == 0:
                ordered[place] = given[count + i]
                break
        else:
            raise TypeError(f"{routine.name.decode()}: got an unexpected argument {name!r}")
    for place in range(count, routine.count):
        if not ordered[place]:
            missing = routine.parameters[place].keyword.decode()
            raise TypeError(f"{routine.name.decode()}: lacks the argument {missing!r}")
    return 0


cdef bint ctrl_c_would_raise() except -1:
    """A call must finish if the program has a handler of its own, and may go on afterwards."""
    usual = _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
    return usual and threading.current_thread() is threading.main_thread()


ctypedef struct Leave:
    PyThreadState *thread
    bint watched


cdef inline int leave_python(Leave *leave, double elements, bint needs_gil) except -1:
    """Hand the GIL over and watch for Ctrl-C, as far as work on so many elements repays it."""
    leave.watched = elements >= MANY_ELEMENTS and ctrl_c_would_raise()
    if leave.watched:
        thnn_private_watch(True)
    leave.thread = NULL if needs_gil or elements <= FEW_ELEMENTS else PyEval_SaveThread()
    return 0


cdef inline int return_to_python(Leave leave) except -1:
    if leave.thread:
        PyEval_RestoreThread(leave.thread)
    if leave.watched:
        thnn_private_watch(False)
        PyErr_CheckSignals()
    return 0


include "_tape.pxi"


cdef invoke "invoke"(
    const table.routine *routine, PyObject **given, Py_ssize_t count, PyObject *names
):
    """Call a routine on arguments in the form of Python's vectorcall."""
    cdef PyObject *ordered[table.MAX_PARAMETERS]
    if names or count != routine.count:
        put_in_order(routine, given, count, <object>names if names else (), ordered)
        given = ordered

    cdef Call call
    call.routine, call.count, call.elements, call.needs_gil = routine.name, 0, 0, False
    cdef table.argument arguments[table.MAX_PARAMETERS]
    cdef int i
    cdef object owner, held = None
    for i in range(routine.count):
        owner = convert(&call, &routine.parameters[i], <object>given[i], &arguments[i])
        if <PyObject *>owner != given[i]:
            held = owner, held

    cdef Leave leave
    leave_python(&leave, call.elements, call.needs_gil)
    cdef thnn_status status = routine.call(arguments)
    return_to_python(leave)
    if <int>status == REHEARSED:
        passed = tuple([<object>given[i] for i in range(routine.count)])
        rehearsal().calls.append((routine - table.routines, passed))
    elif status != THNN_OK:
        check(status)


PyModule_AddFunctions(sys.modules[__name__], table.functions)
names = [table.routines[number].name.decode() for number in range(table.routine_count)]
__all__ = [name for name in names if not name.startswith("private_")]
