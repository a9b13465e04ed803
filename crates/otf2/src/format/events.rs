//! Every event record. Its time is that of the last timestamp before it.
//!
//! Ranks are those of the record's communicator, or of its window's.

use super::codes::{LockType, Operation, Paradigm};
use super::fields::{Full, List, MetricValue, Value};
use super::record::records;
use super::references::*;

records! {
    /// Not an event: it belongs to the event after it.
    6 Attributes { values: List<u32, (AttributeRef, Value)> }
    10 BufferFlush { until: Full }
    11 MeasurementOnOff { mode: u8 }
    12 Enter bare { region: RegionRef }
    13 Leave bare { region: RegionRef }

    14 MpiSend { receiver: u32, comm: CommRef, tag: u32, bytes: u64 }
    15 MpiIsend { receiver: u32, comm: CommRef, tag: u32, bytes: u64, request: u64 }
    16 MpiIsendComplete bare { request: u64 }
    17 MpiIrecvRequest bare { request: u64 }
    18 MpiRecv { sender: u32, comm: CommRef, tag: u32, bytes: u64 }
    19 MpiIrecv { sender: u32, comm: CommRef, tag: u32, bytes: u64, request: u64 }
    20 MpiRequestTest bare { request: u64 }
    21 MpiRequestCancelled bare { request: u64 }
    22 MpiCollectiveBegin {}
    23 MpiCollectiveEnd { operation: Operation, comm: CommRef, root: u32, sent: u64, received: u64 }

    // Before version 1.2, which replaced them with the records for threads.
    24 OmpFork bare { threads: u32 }
    25 OmpJoin {}
    26 OmpAcquireLock { lock: u32, order: u32 }
    27 OmpReleaseLock { lock: u32, order: u32 }
    28 OmpTaskCreate bare { task: u64 }
    29 OmpTaskSwitch bare { task: u64 }
    30 OmpTaskComplete bare { task: u64 }

    31 Metric { metric: MetricRef, values: List<u8, MetricValue> }
    32 ParameterString { parameter: ParameterRef, value: StringRef }
    33 ParameterInt { parameter: ParameterRef, value: i64 }
    34 ParameterUnsignedInt { parameter: ParameterRef, value: u64 }

    35 RmaWinCreate { window: WindowRef }
    36 RmaWinDestroy { window: WindowRef }
    37 RmaCollectiveBegin {}
    38 RmaCollectiveEnd {
        operation: Operation, level: u32, window: WindowRef, root: u32, sent: u64, received: u64
    }
    39 RmaGroupSync { level: u32, window: WindowRef, group: GroupRef }
    40 RmaRequestLock { window: WindowRef, target: u32, lock: u64, lock_type: LockType }
    41 RmaAcquireLock { window: WindowRef, target: u32, lock: u64, lock_type: LockType }
    42 RmaTryLock { window: WindowRef, target: u32, lock: u64, lock_type: LockType }
    43 RmaReleaseLock { window: WindowRef, target: u32, lock: u64 }
    44 RmaSync { window: WindowRef, target: u32, sync_type: u8 }
    45 RmaWaitChange { window: WindowRef }
    46 RmaPut { window: WindowRef, target: u32, bytes: u64, access: u64 }
    47 RmaGet { window: WindowRef, target: u32, bytes: u64, access: u64 }
    48 RmaAtomic {
        window: WindowRef, target: u32, atomic_type: u8, sent: u64, received: u64, access: u64
    }
    49 RmaOpCompleteBlocking { window: WindowRef, access: u64 }
    50 RmaOpCompleteNonBlocking { window: WindowRef, access: u64 }
    51 RmaOpTest { window: WindowRef, access: u64 }
    52 RmaOpCompleteRemote { window: WindowRef, access: u64 }

    53 ThreadFork { model: Paradigm, threads: u32 }
    54 ThreadJoin { model: Paradigm }
    55 ThreadTeamBegin { team: CommRef }
    56 ThreadTeamEnd { team: CommRef }
    57 ThreadAcquireLock { model: Paradigm, lock: u32, order: u32 }
    58 ThreadReleaseLock { model: Paradigm, lock: u32, order: u32 }
    59 ThreadTaskCreate { team: CommRef, creator: u32, generation: u32 }
    60 ThreadTaskSwitch { team: CommRef, creator: u32, generation: u32 }
    61 ThreadTaskComplete { team: CommRef, creator: u32, generation: u32 }
    62 ThreadCreate { contingent: CommRef, sequence: u64 }
    63 ThreadBegin { contingent: CommRef, sequence: u64 }
    64 ThreadWait { contingent: CommRef, sequence: u64 }
    65 ThreadEnd { contingent: CommRef, sequence: u64 }

    66 CallingContextEnter { context: ContextRef, unwind_distance: u32 }
    67 CallingContextLeave { context: ContextRef }
    68 CallingContextSample { context: ContextRef, unwind_distance: u32, interrupt: InterruptRef }

    69 IoCreateHandle { handle: IoHandleRef, mode: u8, creation_flags: u32, status_flags: u32 }
    70 IoDestroyHandle { handle: IoHandleRef }
    71 IoDuplicateHandle { old: IoHandleRef, new: IoHandleRef, status_flags: u32 }
    72 IoSeek { handle: IoHandleRef, offset: i64, whence: u8, result: u64 }
    73 IoChangeStatusFlags { handle: IoHandleRef, status_flags: u32 }
    74 IoDeleteFile { io_paradigm: u8, file: IoFileRef }
    75 IoOperationBegin { handle: IoHandleRef, mode: u8, flags: u32, bytes: u64, operation: u64 }
    76 IoOperationTest { handle: IoHandleRef, operation: u64 }
    77 IoOperationIssued { handle: IoHandleRef, operation: u64 }
    78 IoOperationComplete { handle: IoHandleRef, bytes: u64, operation: u64 }
    79 IoOperationCancelled { handle: IoHandleRef, operation: u64 }
    80 IoAcquireLock { handle: IoHandleRef, lock_type: LockType }
    81 IoReleaseLock { handle: IoHandleRef, lock_type: LockType }
    82 IoTryLock { handle: IoHandleRef, lock_type: LockType }

    83 ProgramBegin { program: StringRef, arguments: List<u32, StringRef> }
    84 ProgramEnd { status: i64 }
    85 NonBlockingCollectiveRequest { request: u64 }
    86 NonBlockingCollectiveComplete {
        operation: Operation, comm: CommRef, root: u32, sent: u64, received: u64, request: u64
    }
    87 CommCreate { comm: CommRef }
    88 CommDestroy { comm: CommRef }
}
