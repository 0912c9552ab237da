--- The native module from serve/. Requests, pieces and results pass through it as bytes.

--- Dropping it stops the thread, as `close` does.
---@class lumat.NativeThread
---@field submit fun(self, request: string): lumat.NativeJob? unless the queue is full
---@field count_unfinished fun(self): integer after ending the jobs whose waiters have all left
---@field is_left_in_parent fun(self): boolean whether this process is a forked child
---@field close fun(self)

---@alias lumat.Outcome "finished"|"failed"|"cancelled"|"abandoned"|"closed"|"forked"

--- A job as the host has it. Dropping it cancels the job.
---@class lumat.NativeJob
---@field take_news fun(self, pieces: string[]): lumat.Outcome?, string? adds to the list
---@field cancel fun(self)
---@field open_socket fun(self): lumat.NativeSocket for a new waiter
---@field accept_waiter fun(self, listener: userdata, client?: integer) that has just connected

---@class lumat.NativeSocket
---@field number fun(self): integer
---@field await fun(self, milliseconds: integer) discards the bytes that have come
---@field close fun(self)

--- A job as the worker's thread has it.
---@class lumat.TakenJob
---@field take_request fun(self): string
---@field is_wanted fun(self): boolean
---@field send fun(self, piece: string)
---@field finish fun(self, results: string)
---@field fail fun(self, problem: string)

--- The thread's script gets this, and then the argument.
---@class lumat.NativeQueue
---@field take_new_jobs fun(): lumat.TakenJob[]
---@field await_jobs fun()
---@field is_closed fun(): boolean

---@class lumat.NativeServe
---@field start fun(script: string, argument: string, max_queue: integer): lumat.NativeThread
---@field open_listener fun(): userdata, string and the path to connect to
---@field is_yieldable fun(): boolean coroutine.isyieldable, which nginx takes away
---@field absolute fun(path: string): string
---@field folder string of the native modules, as in package.cpath
local native = require "lumat.native_serve"
return native
