-- With LUA_INIT=@<this file>, nn finds the libTHNN beside it, whatever else is on package.cpath.
local folder = debug.getinfo(1, 'S').source:match('^@(.*/)') or './'

package.preload['nn.THNN'] = function(name)
   package.preload[name], package.loaded[name] = nil, nil
   package.cpath = folder .. '?.so;' .. package.cpath
   return require(name)
end
