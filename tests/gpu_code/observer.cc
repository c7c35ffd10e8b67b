/* An Oclgrind plugin. After each launch it saves the program's source in $GPU_CODE_SOURCES, and
 * prints how well the launch's accesses to global memory would coalesce:
 *
 *     launch ENTRY SOURCE-FILE  LOADS...  STORES...
 *
 * A request is what the 32 work-items of a warp do at one execution of one instruction. For loads
 * and for stores, the line has the sums over all requests of a `traffic`'s members. Oclgrind runs
 * work-items one by one, so requests are matched by counting each one's executions since the last
 * barrier. */
#include <oclgrind/Context.h>
#include <oclgrind/Kernel.h>
#include <oclgrind/KernelInvocation.h>
#include <oclgrind/Memory.h>
#include <oclgrind/Plugin.h>
#include <oclgrind/Program.h>
#include <oclgrind/WorkItem.h>

#include <bitset>
#include <fstream>

namespace
{

using namespace oclgrind;

constexpr size_t WARP = 32, SECTOR = 32;

struct traffic {
    size_t requests, bytes, sectors, fewest_sectors;
};

using request = std::map<size_t, std::bitset<SECTOR>>; /* the bytes used of each sector */

struct instruction {
    bool stores;
    size_t executions[WARP];
    std::vector<request> requests;
};

std::string save(const std::string &source)
{
    const std::string name = std::to_string(std::hash<std::string>()(source)) + ".cl";
    const std::string path = std::string(getenv("GPU_CODE_SOURCES")) + "/" + name;
    if (!std::ifstream(path))
        std::ofstream(path) << source;
    return name;
}

class observer : public Plugin
{
  public:
    using Plugin::memoryLoad;
    using Plugin::memoryStore;
    using Plugin::Plugin;

    bool isThreadSafe() const override
    {
        return false;
    }

    void memoryLoad(const Memory *memory, const WorkItem *item, size_t address,
                    size_t size) override
    {
        note(memory, item, address, size, false);
    }

    void memoryStore(const Memory *memory, const WorkItem *item, size_t address, size_t size,
                     const uint8_t *) override
    {
        note(memory, item, address, size, true);
    }

    void workGroupBarrier(const WorkGroup *, uint32_t) override
    {
        add_up();
    }

    void workGroupComplete(const WorkGroup *) override
    {
        add_up();
    }

    void kernelEnd(const KernelInvocation *launch) override
    {
        const Kernel *kernel = launch->getKernel();
        std::ostringstream line;
        line << "launch " << kernel->getName() << " " << save(kernel->getProgram()->getSource());
        for (traffic &sum : sums) {
            for (size_t number : {sum.requests, sum.bytes, sum.sectors, sum.fewest_sectors})
                line << " " << number;
            sum = {};
        }
        puts(line.str().c_str());
    }

  private:
    std::map<std::pair<size_t, const llvm::Instruction *>, instruction> by_warp;
    traffic sums[2] = {};

    void note(const Memory *memory, const WorkItem *item, size_t address, size_t size, bool stores)
    {
        if (memory->getAddressSpace() != AddrSpaceGlobal)
            return;
        const size_t member = item->getLocalID().x;
        instruction &running = by_warp[{member / WARP * 2 + stores, item->getCurrentInstruction()}];
        const size_t execution = running.executions[member % WARP]++;
        running.stores = stores;
        if (execution == running.requests.size())
            running.requests.emplace_back();
        for (size_t byte = address; byte < address + size; byte++)
            running.requests[execution][byte / SECTOR].set(byte % SECTOR);
    }

    void add_up()
    {
        for (const auto &[where, done] : by_warp) {
            traffic &sum = sums[done.stores];
            for (const request &one : done.requests) {
                size_t bytes = 0;
                for (const auto &[sector, used] : one)
                    bytes += used.count();
                sum.requests++;
                sum.bytes += bytes;
                sum.sectors += one.size();
                sum.fewest_sectors += (bytes + SECTOR - 1) / SECTOR;
            }
        }
        by_warp.clear();
    }
};

std::map<Context *, std::unique_ptr<observer>> &observers()
{
    /* Never destroyed, since contexts may be released at exit. */
    static auto *all = new std::map<Context *, std::unique_ptr<observer>>;
    return *all;
}

} // namespace

extern "C" bool initializePlugins(Context *context)
{
    observers()[context] = std::make_unique<observer>(context);
    context->registerPlugin(observers()[context].get());
    return true;
}

extern "C" void releasePlugins(Context *context)
{
    context->unregisterPlugin(observers()[context].get());
    observers().erase(context);
}
