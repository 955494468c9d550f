// A TCP server that reverses lines. Asio coroutines on one thread read the requests, hand them to a
// pool of threads over a channel, and await each reply on a channel of its own.
//
//     tcp_server [REQUESTS]
//
// It listens on loopback, and brings its own client. Once 64 connections have had REQUESTS answers
// (100,000 unless told), the server is shut down while they are still asking. Every request that it
// has read must be answered.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <asio/co_spawn.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/read_until.hpp>
#include <asio/redirect_error.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/write.hpp>

#include <sluice/asio.hpp>
#include <sluice/channel.hpp>
#include <sluice/fifo_queue.hpp>

namespace {

using asio::awaitable;
using asio::use_awaitable;
using asio::ip::tcp;

using Lines = sluice::FifoQueue<std::string>;

struct Request {
  std::string line;
  sluice::Sender<Lines> reply;
};
using Requests = sluice::FifoQueue<Request>;

/// What a coroutine throws comes out of io_context::run().
void spawn(asio::io_context& io, awaitable<void> coroutine) {
  asio::co_spawn(io, std::move(coroutine), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
}

/// Lines over a socket. A call says false if the peer has gone, or has sent too long a line.
class Connection {
 public:
  explicit Connection(tcp::socket socket) : socket_(std::move(socket)) {}

  awaitable<bool> read(std::string& line) {
    asio::error_code error;
    const std::size_t size =
        co_await asio::async_read_until(socket_, asio::dynamic_buffer(unread_, kLongestLine), '\n',
                                        asio::redirect_error(use_awaitable, error));
    if (error) co_return false;
    line = unread_.substr(0, size - 1);
    unread_.erase(0, size);
    co_return true;
  }

  awaitable<bool> write(std::string line) {
    asio::error_code error;
    line += '\n';
    co_await asio::async_write(socket_, asio::buffer(line),
                               asio::redirect_error(use_awaitable, error));
    co_return !error;
  }

  /// Ends a read that is waiting, but no write.
  void stop_reading() {
    asio::error_code already_gone;
    socket_.shutdown(tcp::socket::shutdown_receive, already_gone);
  }

 private:
  static constexpr std::size_t kLongestLine = 1024;

  tcp::socket socket_;
  std::string unread_;
};

/// One thread of the pool. It ends when the last Sender of requests has gone.
void work(const sluice::Receiver<Requests>& requests) {
  for (Request request : requests) {
    std::ranges::reverse(request.line);
    (void)request.reply.push(std::move(request.line));  // Refused only if nobody wants it any more.
  }
}

class Server {
 public:
  [[nodiscard]] tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }

  /// Serves until `lease` is closed, finishes the requests in hand, and says how many it has read.
  long run(sluice::Receiver<Lines> lease) {
    auto [requests, inbox] = sluice::make_channel<Requests>(16);
    std::vector<std::jthread> pool(4);
    for (std::jthread& thread : pool) thread = std::jthread(work, inbox);
    try {
      spawn(io_, accept(std::move(requests)));
      spawn(io_, stop_after(std::move(lease)));
      io_.run();
    } catch (...) {
      inbox.cancel();  // The coroutines still hold Senders, so the pool would never end.
      throw;
    }
    return requests_read_;
  }

 private:
  awaitable<void> accept(sluice::Sender<Requests> requests) {
    for (;;) {
      asio::error_code error;
      tcp::socket socket(io_);
      co_await acceptor_.async_accept(socket, asio::redirect_error(use_awaitable, error));
      if (!acceptor_.is_open()) co_return;
      if (error) throw asio::system_error(error, "accept");
      spawn(io_, serve(Connection(std::move(socket)), requests));
    }
  }

  awaitable<void> serve(Connection connection, sluice::Sender<Requests> requests) {
    connections_.insert(&connection);
    for (std::string line; acceptor_.is_open();) {
      if (!co_await connection.read(line)) break;
      ++requests_read_;
      auto [reply, answer] = sluice::make_channel<Lines>(1);
      Request request{std::exchange(line, {}), std::move(reply)};
      // While the pool is behind, only this coroutine waits. A request that is refused or dropped
      // takes its Sender with it, and that ends the wait for its answer.
      co_await sluice::asio_push(requests, std::move(request), use_awaitable);
      sluice::Result<std::string> answered = co_await sluice::asio_pop(answer, use_awaitable);
      if (!answered) break;
      if (!co_await connection.write(*std::move(answered))) break;
    }
    connections_.erase(&connection);
  }

  awaitable<void> stop_after(sluice::Receiver<Lines> lease) {
    (void)co_await sluice::asio_pop(lease, use_awaitable);
    acceptor_.close();
    for (Connection* connection : connections_) connection->stop_reading();
  }

  asio::io_context io_;
  tcp::acceptor acceptor_{io_, {asio::ip::address_v4::loopback(), 0}};
  std::set<Connection*> connections_;
  long requests_read_ = 0;
};

struct Answers {
  long right = 0;
  long wrong = 0;
};

constexpr long kConnections = 64;

/// Gives up its `lease` after `share` answers, and asks on until the server hangs up.
awaitable<void> ask(Connection connection, long id, long share, sluice::Sender<Lines> lease,
                    Answers& answers) {
  for (long count = 0; count < 10 * share; ++count) {
    if (count == share) lease.reset();
    const std::string question = std::to_string(id) + " asks " + std::to_string(count);
    std::string answer;
    if (!co_await connection.write(question)) break;
    if (!co_await connection.read(answer)) break;
    std::ranges::reverse(answer);
    ++(answer == question ? answers.right : answers.wrong);
  }
}

Answers run_client(const tcp::endpoint& server, long wanted, sluice::Sender<Lines> lease) {
  Answers answers;
  asio::io_context io;
  for (long id = 0; id < kConnections; ++id) {
    tcp::socket socket(io);
    socket.connect(server);
    const long share = (wanted + kConnections - 1) / kConnections;
    spawn(io, ask(Connection(std::move(socket)), id, share, lease, answers));
  }
  lease.reset();
  io.run();
  return answers;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view count = argc > 1 ? argv[1] : "100000";
  int wanted = 0;
  const char* const end = count.data() + count.size();
  if (argc > 2 || std::from_chars(count.data(), end, wanted).ptr != end || wanted < 1) {
    std::cerr << "usage: tcp_server [REQUESTS], where REQUESTS is a positive number\n";
    return EXIT_FAILURE;
  }

  Server server;
  auto lease = sluice::make_channel<Lines>(1);  // Nothing is sent: only its end matters.
  Answers answers;
  std::jthread client([&, endpoint = server.endpoint()] {
    answers = run_client(endpoint, wanted, std::move(lease.first));
  });
  const long read = server.run(std::move(lease.second));
  client.join();

  std::cout << read << " requests read from " << kConnections << " connections, " << answers.right
            << " answered, " << answers.wrong << " wrongly\n";
  return answers.right == read && read >= wanted ? EXIT_SUCCESS : EXIT_FAILURE;
}
