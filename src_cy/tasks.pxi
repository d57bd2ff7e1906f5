# Shares numbered tasks among threads. The threads last for one batch: with no pool, a fork breaks nothing.

cdef extern from "pythread.h" nogil:
    # Python's portable locks, which do not need the GIL.
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock lock)
    int PyThread_acquire_lock(PyThread_type_lock lock, int wait)
    void PyThread_release_lock(PyThread_type_lock lock)

# Python's own way to start a thread reads the state of whichever thread holds the GIL, which is unsafe here.
cdef extern from * nogil:
    """
    #ifdef _WIN32
    #include <process.h>
    #define spawn(function, argument) (_beginthread((_beginthread_proc_type)function, 0, argument) != -1)
    #else
    #include <pthread.h>
    static int spawn(void *(*function)(void *), void *argument) {
        pthread_t thread;
        return pthread_create(&thread, NULL, function, argument) == 0 && pthread_detach(thread) == 0;
    }
    #endif
    """
    bint spawn(void* (*function)(void*) noexcept nogil, void* argument)

cdef enum:
    MAX_THREADS = 64

ctypedef void (*Task)(void* context, int task, int thread) noexcept nogil

cdef struct Batch:
    Task run
    void* context
    int count
    int taken
    PyThread_type_lock lock  # guards `taken`; NULL when one thread does it all

cdef struct Thread:
    Batch* batch
    int index
    PyThread_type_lock running


cdef void take_tasks(Batch* batch, int thread) noexcept nogil:
    cdef int task
    while True:
        if batch.lock != NULL:
            PyThread_acquire_lock(batch.lock, True)
        task = batch.taken
        batch.taken += 1
        if batch.lock != NULL:
            PyThread_release_lock(batch.lock)
        if task >= batch.count:
            return
        batch.run(batch.context, task, thread)


cdef void* thread_main(void* argument) noexcept nogil:
    cdef Thread* thread = <Thread*>argument
    take_tasks(thread.batch, thread.index)
    PyThread_release_lock(thread.running)
    return NULL


cdef bint start_thread(Thread* thread, Batch* batch, int index) noexcept nogil:
    thread[0] = Thread(batch, index, PyThread_allocate_lock())
    if thread.running == NULL:
        return False
    PyThread_acquire_lock(thread.running, True)
    if not spawn(thread_main, thread):
        PyThread_free_lock(thread.running)
        return False
    return True


cdef void run_tasks(Task run, void* context, int count, int threads) noexcept nogil:
    """Run tasks 0 to count - 1. The caller's thread takes part, and covers for any that cannot start."""
    cdef Thread[MAX_THREADS] others
    cdef Batch batch = Batch(run, context, count, 0, NULL)
    cdef int started = 0, index
    threads = min(threads, count)
    if threads > 1:
        batch.lock = PyThread_allocate_lock()
    while (batch.lock != NULL and started + 1 < threads
           and start_thread(&others[started], &batch, started + 1)):
        started += 1
    take_tasks(&batch, 0)
    for index in range(started):
        PyThread_acquire_lock(others[index].running, True)
        PyThread_free_lock(others[index].running)
    if batch.lock != NULL:
        PyThread_free_lock(batch.lock)
