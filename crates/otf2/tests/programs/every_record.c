/* Writes, with the C library, an archive that has every kind of event and of attribute.
 * Usage: every_record FOLDER. In each record the numbers are 1, 2, 3 and so on, where they may be. */
#include <otf2/otf2.h>
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static OTF2_FlushType flush(void *data, OTF2_FileType type, OTF2_LocationRef at, void *own, bool last) {
    return OTF2_FLUSH;
}

#define EVENT(kind, ...) OTF2_EvtWriter_##kind(events, NULL, ++now, ##__VA_ARGS__)
#define DEFINE(kind, ...) OTF2_GlobalDefWriter_Write##kind(definitions, __VA_ARGS__)

static void write_events(OTF2_EvtWriter *events) {
    uint64_t now = 1000;
    EVENT(ProgramBegin, 1, 2, (OTF2_StringRef[]){2, 3});
    OTF2_AttributeList *list = OTF2_AttributeList_New();
    OTF2_AttributeList_AddUint8(list, 1, 200);
    OTF2_AttributeList_AddUint16(list, 2, 60000);
    OTF2_AttributeList_AddUint32(list, 3, 4000000000);
    OTF2_AttributeList_AddUint64(list, 4, 1ull << 60);
    OTF2_AttributeList_AddInt8(list, 5, -5);
    OTF2_AttributeList_AddInt16(list, 6, -600);
    OTF2_AttributeList_AddInt32(list, 7, -1);
    OTF2_AttributeList_AddInt64(list, 8, -8);
    OTF2_AttributeList_AddFloat(list, 9, 0.5);
    OTF2_AttributeList_AddDouble(list, 10, -2.25);
    OTF2_AttributeList_AddStringRef(list, 11, 2);
    OTF2_AttributeList_AddLocationRef(list, 12, 1ull << 40);
    OTF2_AttributeList_AddRegionRef(list, 13, 0);
    OTF2_EvtWriter_Enter(events, list, ++now, 0);

    EVENT(BufferFlush, 1); EVENT(MeasurementOnOff, 1);
    EVENT(MpiSend, 1, 2, 3, 4); EVENT(MpiIsend, 1, 2, 3, 4, 5); EVENT(MpiIsendComplete, 1);
    EVENT(MpiIrecvRequest, 1); EVENT(MpiRecv, 1, 2, 3, 4); EVENT(MpiIrecv, 1, 2, 3, 4, 5);
    EVENT(MpiRequestTest, 1); EVENT(MpiRequestCancelled, 1);
    EVENT(MpiCollectiveBegin); EVENT(MpiCollectiveEnd, 1, 2, 3, 4, 5);
    EVENT(OmpFork, 1); EVENT(OmpJoin); EVENT(OmpAcquireLock, 1, 2); EVENT(OmpReleaseLock, 1, 2);
    EVENT(OmpTaskCreate, 1); EVENT(OmpTaskSwitch, 1); EVENT(OmpTaskComplete, 1);
    EVENT(Metric, 1, 2, (OTF2_Type[]){OTF2_TYPE_INT64, OTF2_TYPE_DOUBLE},
          (OTF2_MetricValue[]){{.signed_int = -2}, {.floating_point = 3.5}});
    EVENT(ParameterString, 1, 2); EVENT(ParameterInt, 1, 2); EVENT(ParameterUnsignedInt, 1, 2);
    EVENT(RmaWinCreate, 1); EVENT(RmaWinDestroy, 1);
    EVENT(RmaCollectiveBegin); EVENT(RmaCollectiveEnd, 1, 2, 3, 4, 5, 6); EVENT(RmaGroupSync, 1, 2, 3);
    EVENT(RmaRequestLock, 1, 2, 3, 4); EVENT(RmaAcquireLock, 1, 2, 3, 4); EVENT(RmaTryLock, 1, 2, 3, 4);
    EVENT(RmaReleaseLock, 1, 2, 3); EVENT(RmaSync, 1, 2, 3); EVENT(RmaWaitChange, 1);
    EVENT(RmaPut, 1, 2, 3, 4); EVENT(RmaGet, 1, 2, 3, 4); EVENT(RmaAtomic, 1, 2, 3, 4, 5, 6);
    EVENT(RmaOpCompleteBlocking, 1, 2); EVENT(RmaOpCompleteNonBlocking, 1, 2);
    EVENT(RmaOpTest, 1, 2); EVENT(RmaOpCompleteRemote, 1, 2);
    EVENT(ThreadFork, 1, 2); EVENT(ThreadJoin, 1); EVENT(ThreadTeamBegin, 1); EVENT(ThreadTeamEnd, 1);
    EVENT(ThreadAcquireLock, 1, 2, 3); EVENT(ThreadReleaseLock, 1, 2, 3);
    EVENT(ThreadTaskCreate, 1, 2, 3); EVENT(ThreadTaskSwitch, 1, 2, 3); EVENT(ThreadTaskComplete, 1, 2, 3);
    EVENT(ThreadCreate, 1, 2); EVENT(ThreadBegin, 1, 2); EVENT(ThreadWait, 1, 2); EVENT(ThreadEnd, 1, 2);
    EVENT(CallingContextSample, 1, 2, 0); EVENT(CallingContextEnter, 2, 2); EVENT(CallingContextLeave, 3);
    EVENT(IoCreateHandle, 1, 2, 3, 4); EVENT(IoDestroyHandle, 1); EVENT(IoDuplicateHandle, 1, 2, 3);
    EVENT(IoSeek, 1, 2, 3, 4); EVENT(IoChangeStatusFlags, 1, 2); EVENT(IoDeleteFile, 1, 2);
    EVENT(IoOperationBegin, 1, 2, 3, 4, 5); EVENT(IoOperationTest, 1, 2); EVENT(IoOperationIssued, 1, 2);
    EVENT(IoOperationComplete, 1, 2, 3); EVENT(IoOperationCancelled, 1, 2);
    EVENT(IoAcquireLock, 1, 2); EVENT(IoReleaseLock, 1, 2); EVENT(IoTryLock, 1, 2);
    EVENT(NonBlockingCollectiveRequest, 1); EVENT(NonBlockingCollectiveComplete, 1, 2, 3, 4, 5, 6);
    EVENT(CommCreate, 1); EVENT(CommDestroy, 1);

    /* Enough to fill several chunks. */
    for (int i = 0; i < 40000; i++) EVENT(Enter, 1), EVENT(Leave, 1);
    EVENT(Leave, 0);
    EVENT(ProgramEnd, 1);
}

static void write_definitions(OTF2_GlobalDefWriter *definitions) {
    const char *strings[] = {"", "solver", "-n", "5", "main", "step", "solver.c", "host"};
    DEFINE(ClockProperties, 1000000, 1000, 100000, 0);
    for (int i = 0; i < 8; i++) DEFINE(String, i, strings[i]);
    DEFINE(SystemTreeNode, 0, 7, 0, OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    DEFINE(LocationGroup, 0, 0, OTF2_LOCATION_GROUP_TYPE_PROCESS, 0, OTF2_UNDEFINED_LOCATION_GROUP);
    DEFINE(Location, 0, 0, OTF2_LOCATION_TYPE_CPU_THREAD, 1, 0);
    for (int i = 0; i < 2; i++)
        DEFINE(Region, i, 4 + i, 0, 0, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_COMPILER, 0, 6, 10 + i, 0);
    for (int i = 0; i < 2; i++) DEFINE(SourceCodeLocation, i, 6, 20 + i);
    DEFINE(CallingContext, 0, 0, 0, OTF2_UNDEFINED_CALLING_CONTEXT);
    DEFINE(CallingContext, 1, 1, 1, 0);
    DEFINE(CallingContext, 2, 1, 0, 0);
    DEFINE(CallingContext, 3, 1, 1, 0);
    DEFINE(InterruptGenerator, 0, 0, OTF2_INTERRUPT_GENERATOR_MODE_TIME, OTF2_BASE_DECIMAL, -6, 250);
}

int main(int argc, char **argv) {
    OTF2_Archive *archive = OTF2_Archive_Open(argv[1], "traces", OTF2_FILEMODE_WRITE, 1 << 18, 1 << 18,
                                              OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(archive, &(OTF2_FlushCallbacks){flush, NULL}, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(archive);
    OTF2_Archive_OpenEvtFiles(archive);
    write_events(OTF2_Archive_GetEvtWriter(archive, 0));
    write_definitions(OTF2_Archive_GetGlobalDefWriter(archive));
    return OTF2_Archive_Close(archive) != OTF2_SUCCESS;
}
