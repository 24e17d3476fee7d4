/* The XLA custom call that steps a vector env. It is compiled against the installed JAX's header.
 *
 * Its operands are a ticket, the handle and the actions' leaves. Its results are the handle, the
 * observations' leaves, the rewards and the two flags. A step goes through Python, which checks
 * the order of calls, unless Python has opened the env's port: then the pool is stepped from here,
 * until anything else enters the vector env and shuts the port. port.py is the other side. */
#include <shmvec/kernel.h>
#include <xla/ffi/api/c_api.h>

#include <pthread.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

enum { PORTS = 64, MOST_RESULTS = SHMVEC_MAX_FIELDS + 3, BAD_ACTION = -3 };

/* What is constant in one compiled step. */
typedef struct ticket {
    int32_t id;      /* of the vector env; never 0 */
    int32_t is_wide; /* else results of 64 bits become 32, as they do in JAX by default */
    int32_t types[]; /* an enum shmvec_type for each leaf of the actions */
} ticket;

typedef struct source {
    const char *data;
    int64_t count, item_size, is_float;
} source;

typedef int64_t step_function(void *pool, const char *const *batches, const int32_t *types);

/* Takes a step, or with `is_begun` finishes one. Gives false and a message if that fails. */
typedef bool python_function(const ticket *own, bool is_begun, void **actions, void **results,
                             char *message, size_t room);

/* Vector envs whose ids share a port take turns at it. */
typedef struct port {
    pthread_mutex_t lock; /* held from the start of a step to its end */
    int32_t id;           /* 0 while it is shut */
    void *pool;
    int32_t types[SHMVEC_MAX_FIELDS], fields[SHMVEC_MAX_FIELDS]; /* by leaf */
    source sources[MOST_RESULTS];
} port;

static port ports[PORTS];
static step_function *step_pool;
static python_function *ask_python;
static int64_t trouble; /* the bits of a summary that Python must see */

EXPORT void shmvec_xla_set_up(step_function *step, python_function *python, int64_t bits) {
    pthread_mutexattr_t reentrant; /* Python may drop a vector env while it finishes its step */
    pthread_mutexattr_init(&reentrant);
    pthread_mutexattr_settype(&reentrant, PTHREAD_MUTEX_RECURSIVE);
    for (port *each = ports; each < ports + PORTS; each++) {
        pthread_mutex_init(&each->lock, &reentrant);
    }
    pthread_mutexattr_destroy(&reentrant);
    step_pool = step, ask_python = python, trouble = bits;
}

/* For steps like the one that has just been taken with this ticket. */
EXPORT void shmvec_xla_open(const ticket *own, void *pool, const int32_t *fields, size_t leaves,
                            const source *sources, size_t results) {
    port *at = &ports[own->id % PORTS];
    pthread_mutex_lock(&at->lock);
    at->id = own->id, at->pool = pool;
    memcpy(at->types, own->types, leaves * sizeof *own->types);
    memcpy(at->fields, fields, leaves * sizeof *fields);
    memcpy(at->sources, sources, results * sizeof *sources);
    pthread_mutex_unlock(&at->lock);
}

/* Waits for a step that is under way. */
EXPORT void shmvec_xla_shut(int32_t id) {
    port *at = &ports[id % PORTS];
    pthread_mutex_lock(&at->lock);
    at->id = at->id == id ? 0 : at->id;
    pthread_mutex_unlock(&at->lock);
}

static void copy_out(void *to, const source *from, bool is_wide) {
    if (is_wide || from->item_size != 8) {
        memcpy(to, from->data, (size_t)(from->count * from->item_size));
    } else if (from->is_float) {
        for (int64_t i = 0; i < from->count; i++) {
            ((float *)to)[i] = (float)((const double *)from->data)[i];
        }
    } else {
        for (int64_t i = 0; i < from->count; i++) {
            ((uint32_t *)to)[i] = (uint32_t)((const uint64_t *)from->data)[i];
        }
    }
}

static int64_t step_at(const port *at, void **actions, size_t leaves) {
    const char *batches[SHMVEC_MAX_FIELDS];
    int32_t types[SHMVEC_MAX_FIELDS];
    for (size_t leaf = 0; leaf < leaves; leaf++) {
        batches[at->fields[leaf]] = actions[leaf];
        types[at->fields[leaf]] = at->types[leaf];
    }
    return step_pool(at->pool, batches, types);
}

static bool step(const ticket *own, void **actions, size_t leaves, void **results, size_t count,
                 char *message, size_t room) {
    port *at = &ports[own->id % PORTS];
    pthread_mutex_lock(&at->lock);
    const bool is_open = at->id == own->id && !memcmp(at->types, own->types, 4 * leaves);
    const int64_t summary = is_open ? step_at(at, actions, leaves) : BAD_ACTION;
    bool went_well = true;
    if (summary >= 0 && !(summary & trouble)) {
        for (size_t result = 0; result < count; result++) {
            copy_out(results[result], &at->sources[result], own->is_wide);
        }
    } else if (summary != BAD_ACTION) {
        at->id = 0;
        went_well = ask_python(own, true, actions, results, message, room);
    }
    pthread_mutex_unlock(&at->lock);
    /* No env has moved, so Python can take the step, or say what is wrong with it. */
    return summary == BAD_ACTION ? ask_python(own, false, actions, results, message, room)
                                 : went_well;
}

static void *data_of(void *buffer) {
    return ((XLA_FFI_Buffer *)buffer)->data;
}

static XLA_FFI_Error *refuse(const XLA_FFI_CallFrame *frame, const char *message) {
    XLA_FFI_Error_Create_Args error = {
        .struct_size = XLA_FFI_Error_Create_Args_STRUCT_SIZE,
        .message = message,
        .errc = XLA_FFI_Error_Code_FAILED_PRECONDITION,
    };
    return frame->api->XLA_FFI_Error_Create(&error);
}

EXPORT XLA_FFI_Error *shmvec_xla_step(XLA_FFI_CallFrame *frame) {
    if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
        XLA_FFI_Metadata *asked = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
        asked->api_version = (XLA_FFI_Api_Version){
            .struct_size = XLA_FFI_Api_Version_STRUCT_SIZE,
            .major_version = XLA_FFI_API_MAJOR,
            .minor_version = XLA_FFI_API_MINOR,
        };
        asked->traits = 0;
        return NULL;
    }
    const ticket *own = data_of(frame->args.args[0]);
    if (*(const int32_t *)data_of(frame->args.args[1]) != own->id) {
        return refuse(frame, "The handle is not that of this step's vector env.");
    }
    *(int32_t *)data_of(frame->rets.rets[0]) = own->id;

    const size_t leaves = (size_t)frame->args.size - 2, count = (size_t)frame->rets.size - 1;
    void *actions[leaves + 1], *results[count];
    for (size_t leaf = 0; leaf < leaves; leaf++) {
        actions[leaf] = data_of(frame->args.args[leaf + 2]);
    }
    for (size_t result = 0; result < count; result++) {
        results[result] = data_of(frame->rets.rets[result + 1]);
    }
    char message[4096];
    message[0] = '\0';
    if (step(own, actions, leaves, results, count, message, sizeof message)) {
        return NULL;
    }
    return refuse(frame, message[0] ? message : "The step was interrupted.");
}
