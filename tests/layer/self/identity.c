/* Simulated platforms, PCI addresses and UUIDs. */
#include "rig.h"

#include <stdlib.h>
#include <string.h>

/* From the extensions' specifications. */
enum {
    UUID = 0x106A,
    PCI_KHR = 0x410F,
    TOPOLOGY_AMD = 0x4037,
    BUS_NV = 0x4008,
    SLOT_NV,
    DOMAIN_NV
};

START_TEST(devices_move_to_their_platform)
{
    setenv("STRICT_GPU_PLATFORM", "2,0,2", 1);
    gpu = strict_gpu_find();
    cl_platform_id platforms[3];
    cl_uint count;
    ASSERT_CL(clGetPlatformIDs(3, platforms, &count));
    ck_assert_uint_eq(count, 2);
    char name[64];
    ASSERT_CL(clGetPlatformInfo(platforms[1], CL_PLATFORM_NAME, sizeof name, name, NULL));
    ck_assert_str_eq(name, "Simulated vendor 2");
    for (int i = 0; i < 2; i++) {
        cl_device_id devices[DEVICES];
        cl_platform_id own;
        ASSERT_CL(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, DEVICES, devices, &count));
        ck_assert_uint_eq(count, 2);
        ASSERT_CL(
            clGetDeviceInfo(devices[1], CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &own, NULL));
        ck_assert_ptr_eq(own, platforms[i]);

        cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)own, 0};
        cl_int code;
        cl_context context = clCreateContext(properties, 1, &devices[1], NULL, NULL, &code);
        ASSERT_CL(code);
        ck_assert_int_eq(COUNTER(3 - i, live_contexts), 1);
        ASSERT_CL(clReleaseContext(context));
        properties[1] = (cl_context_properties)platforms[1 - i];
        ck_assert_ptr_null(clCreateContext(properties, 1, &devices[1], NULL, NULL, &code));
        ck_assert_int_eq(code, CL_INVALID_DEVICE);
    }
}
END_TEST

/* Device `owner` has the extension and gives this answer, and the others have neither. */
static void assert_answer(int owner, const char *extension, cl_device_info key,
                          const void *expected, size_t bytes)
{
    for (int device = 0; device < DEVICES; device++) {
        char answer[4096];
        size_t size = 0;
        ASSERT_CL(
            clGetDeviceInfo(device_at(device), CL_DEVICE_EXTENSIONS, sizeof answer, answer, NULL));
        ck_assert((strstr(answer, extension) != NULL) == (device == owner));
        const cl_int code = clGetDeviceInfo(device_at(device), key, sizeof answer, answer, &size);
        ck_assert_int_eq(code, device == owner ? CL_SUCCESS : CL_INVALID_VALUE);
        ck_assert(device != owner || (size == bytes && memcmp(answer, expected, bytes) == 0));
    }
}

START_TEST(each_route_has_its_own_queries)
{
    static const char nvidia[] = "cl_nv_device_attribute_query";
    setenv("STRICT_GPU_PCI", "khronos=0001:c1:1f.2,nvidia=0002:c2:03.1,amd=0003:c3:04.5,none", 1);
    setenv("STRICT_GPU_UUID", "0,0,0,117901063", 1); /* 0x07070707 */
    gpu = strict_gpu_find();
    assert_answer(0, "cl_khr_pci_bus_info", PCI_KHR, (cl_uint[]){1, 0xC1, 0x1F, 2}, 16);
    assert_answer(1, nvidia, DOMAIN_NV, &(cl_uint){2}, 4);
    assert_answer(1, nvidia, BUS_NV, &(cl_uint){0xC2}, 4);
    assert_answer(1, nvidia, SLOT_NV, &(cl_uint){25}, 4);
    cl_uchar topology[24] = {[21] = 0xC3, 4, 5};
    memcpy(topology, &(cl_uint){1}, sizeof(cl_uint));
    assert_answer(2, "cl_amd_device_attribute_query", TOPOLOGY_AMD, topology, sizeof topology);
    assert_answer(3, "cl_khr_device_uuid", UUID, (cl_uchar[16]){[12] = 7, 7, 7, 7}, 16);
}
END_TEST

void add_identity_tests(TCase *test_case)
{
    tcase_add_checked_fixture(test_case, NULL, assert_nothing_left);
    tcase_add_test(test_case, devices_move_to_their_platform);
    tcase_add_test(test_case, each_route_has_its_own_queries);
}
